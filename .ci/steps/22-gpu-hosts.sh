# After: eval
debian build-essential mesa-vulkan-drivers libvulkan1 libvulkan-dev chromium-common
source .ci/python-env.sh
python_env wgpu==0.33.0
conda node nodejs=22.22.3
export PATH=$TOOLS/node/bin:$PATH

# Mesa complains on stderr if this is not set.
export XDG_RUNTIME_DIR=${XDG_RUNTIME_DIR:-$TOOLS}

VK_DRIVER_FILES=$(echo /usr/share/vulkan/icd.d/lvp_icd.*json) make test-gpu-vulkan test-gpu-wgpu-py
VK_DRIVER_FILES=/usr/lib/chromium/vk_swiftshader_icd.json make test-gpu-dawn
