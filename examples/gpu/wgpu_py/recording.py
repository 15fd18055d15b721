"""All that a wgpu-py host needs in order to record a plan."""

import wgpu
from libcomposimplex import gpu

USAGE = wgpu.BufferUsage.STORAGE | wgpu.BufferUsage.COPY_SRC | wgpu.BufferUsage.COPY_DST


class Shaders:
    """The library's shaders on one device. It raises `Error` if the driver fails their trial."""

    def __init__(self, device: wgpu.GPUDevice) -> None:
        self.device = device
        self._module = device.create_shader_module(code=gpu.shader("wgsl"))
        self._pipelines: dict[str, wgpu.GPUComputePipeline] = {}
        trial = gpu.Plan.trial()
        # Every plan has these bindings. An automatic layout would drop those that a shader skips.
        self.layout = device.create_bind_group_layout(
            entries=[
                {
                    "binding": buffer.binding,
                    "visibility": wgpu.ShaderStage.COMPUTE,
                    "buffer": {"type": "read-only-storage" if buffer.is_read_only else "storage"},
                }
                for buffer in trial.buffers
            ]
        )
        bound, encoder = BoundPlan(self, trial), device.create_command_encoder()
        bound.record(encoder, trial.rows)
        device.queue.submit([encoder.finish()])
        gpu.check_trial(bound.read("logits"), bound.read("results"))

    def pipeline(self, entry_point: str) -> wgpu.GPUComputePipeline:
        """Compiles it when it is first needed, which takes seconds on a software driver."""
        if entry_point not in self._pipelines:
            self._pipelines[entry_point] = self.device.create_compute_pipeline(
                layout=self.device.create_pipeline_layout(bind_group_layouts=[self.layout]),
                compute={"module": self._module, "entry_point": entry_point},
            )
        return self._pipelines[entry_point]


class BoundPlan:
    """A plan, and the buffers that it asks for."""

    def __init__(self, shaders: Shaders, plan: gpu.Plan) -> None:
        self._shaders, self._plan, device = shaders, plan, shaders.device
        self.buffers: dict[str, wgpu.GPUBuffer] = {}
        entries = []
        for wanted in plan.buffers:
            buffer = self.buffers[wanted.role] = device.create_buffer(size=wanted.size, usage=USAGE)
            if wanted.contents:
                device.queue.write_buffer(buffer, 0, wanted.contents)
            entries.append({"binding": wanted.binding, "resource": buffer})
        self._group = device.create_bind_group(layout=shaders.layout, entries=entries)

    def record(self, encoder: wgpu.GPUCommandEncoder, rows: int) -> None:
        # WebGPU lets each dispatch see the writes of the one before, so there are no barriers.
        commands = encoder.begin_compute_pass()
        commands.set_bind_group(0, self._group)
        for dispatch in self._plan.dispatches:
            commands.set_pipeline(self._shaders.pipeline(dispatch.entry_point))
            commands.dispatch_workgroups(dispatch.groups, rows)
        commands.end()

    def read(self, role: str) -> bytes:
        """Waits for the device, and downloads a buffer."""
        return bytes(self._shaders.device.queue.read_buffer(self.buffers[role]))
