# chromium-common has SwiftShader, a Vulkan driver that shares no code with Mesa's.
debian mesa-vulkan-drivers libvulkan1 chromium-common
pypi numpy

# Mesa complains on stderr if this is not set.
export XDG_RUNTIME_DIR=${XDG_RUNTIME_DIR:-$TOOLS}

# Debian's lavapipe silently ends a shader's loops after 65,535 iterations, which the shaders must stay under.
lavapipe=$(echo /usr/share/vulkan/icd.d/lvp_icd.*json)
for driver in "$lavapipe" /usr/lib/chromium/vk_swiftshader_icd.json; do
    VK_DRIVER_FILES=$driver make test-gpu CONFORMANCE=../shared/conformance.py
done
VK_DRIVER_FILES=/dev/null build/gpu-client absent

make gpu-report build/gpu_traffic
[ "$(du -sm build/gpu-report | cut -f1)" -lt 40 ]
VK_DRIVER_FILES=$lavapipe build/gpu-report/check
