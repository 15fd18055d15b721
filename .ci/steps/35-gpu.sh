debian mesa-vulkan-drivers libvulkan1
conda lavapipe mesa-lavapipe
pypi numpy

# Mesa complains on stderr if this is not set.
export XDG_RUNTIME_DIR=${XDG_RUNTIME_DIR:-$TOOLS}

# Debian's lavapipe silently ends a shader's loops after 65,535 iterations, and conda-forge's does not.
for prefix in /usr "$TOOLS/lavapipe"; do
    VK_DRIVER_FILES=$(echo "$prefix"/share/vulkan/icd.d/lvp_icd.*json) make test-gpu CONFORMANCE=../shared/conformance.py
done
VK_DRIVER_FILES=/dev/null build/gpu-client absent
