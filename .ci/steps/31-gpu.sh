# After: test
# chromium-common has SwiftShader, a Vulkan driver that shares no code with Mesa's.
debian build-essential mesa-vulkan-drivers libvulkan-dev chromium-common
checker=
if has_shared "the independent checker, on the GPU backend"; then
    pypi numpy
    checker=../shared/conformance.py
fi

# Mesa complains on stderr if this is not set.
export XDG_RUNTIME_DIR=${XDG_RUNTIME_DIR:-$TOOLS}

# Debian's lavapipe silently ends a shader's loops after 65,535 iterations, which the shaders must stay under.
VK_DRIVER_FILES=$(echo /usr/share/vulkan/icd.d/lvp_icd.*json) make test-gpu CONFORMANCE=$checker
# SwiftShader is several times slower, compiles the shaders anew for each device, and is here for its arithmetic.
# So it gets fewer random problems, and neither the tests of devices' limits and failures nor the test of that cap.
VK_DRIVER_FILES=/usr/lib/chromium/vk_swiftshader_icd.json PROPTEST_CASES=64 \
    make test-gpu SKIP_TESTS='schedule::tests:: a_driver_that small_rows_count ten_thousand_steps'
VK_DRIVER_FILES=/dev/null "$BUILD/gpu-client" absent

make gpu-report
[ "$(du -sm "$BUILD/gpu-report" | cut -f1)" -lt 40 ]
status=0
VK_DRIVER_FILES=/dev/null "$BUILD/gpu-report/run" >"$BUILD/gpu-report.log" || status=$?
[ $status -eq 1 ]
grep 'No usable adapter' "$BUILD/gpu-report.log"
