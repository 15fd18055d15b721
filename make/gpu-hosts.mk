# The GPU plan in WebGPU hosts that are not ours. Each target fails if its host finds no adapter.

.PHONY: test-gpu-wgpu-py test-gpu-dawn

WGPU_PY := examples/gpu/wgpu_py
DAWN := tests/gpu/dawn

# Its steps oscillate, so the device hands most of its rows back.
OSCILLATING := {preset: best_of_k, optimizer: {lr: 3.5, steps: 50, tol: 0}}

# It needs the package's `transformers` extra, and wgpu.
test-gpu-wgpu-py: python
	@mkdir -p $(BUILD)
	$(WITH_PACKAGE) $(WGPU_PY)/generate.py --check --tokens 16 best_of_k '$(OSCILLATING)' >$(BUILD)/wgpu-py.log
	@cat $(BUILD)/wgpu-py.log
	grep -qx 'best_of_k: 16 tokens on the GPU, 0 handed back' $(BUILD)/wgpu-py.log
	grep -q ', [1-9][0-9]* handed back' $(BUILD)/wgpu-py.log

$(DAWN)/node_modules: $(DAWN)/package-lock.json
	npm ci --prefix $(DAWN) --ignore-scripts --no-audit --no-fund

# It needs Node. Dawn refuses Debian 12's lavapipe, and runs on SwiftShader.
test-gpu-dawn: python $(DAWN)/node_modules
	$(WITH_PACKAGE) $(DAWN)/check_vectors.py
