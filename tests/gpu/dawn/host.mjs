// A WebGPU host on Dawn that knows nothing of the library, and records what it is given.
//
// It reads lines of JSON. The first is the WGSL, which it answers with the adapter's name. Each later
// one is a job, which it answers with the buffers that the job asks for. Bytes are in base64. Any
// diagnostic, even a warning, ends it.
import { createInterface } from "node:readline";
import { create, globals } from "webgpu";

const { GPUBufferUsage, GPUMapMode, GPUShaderStage } = globals;

function fail(message) {
  console.error(message);
  process.exit(1);
}

// Dawn lives only as long as this object does.
globalThis.gpu = create([]);
const adapter = (await gpu.requestAdapter()) ?? fail("Dawn found no adapter.");
// It has WebGPU's default limits, and no optional feature.
const device = await adapter.requestDevice();
device.lost.then(({ message }) => fail(message));

async function compile(code) {
  const module = device.createShaderModule({ code });
  const { messages } = await module.getCompilationInfo();
  if (messages.length > 0) {
    fail(messages.map((m) => `${m.type} at ${m.lineNum}:${m.linePos}: ${m.message}`).join("\n"));
  }
  return module;
}

// Every plan has the same bindings, so the first job's layout and pipelines serve the later ones.
let groupLayout;
const pipelines = {};

function upload({ size, contents }) {
  const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
  const buffer = device.createBuffer({ size, usage });
  device.queue.writeBuffer(buffer, 0, Buffer.from(contents, "base64"));
  return buffer;
}

async function download(buffer) {
  const usage = GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST;
  const copy = device.createBuffer({ size: buffer.size, usage });
  const encoder = device.createCommandEncoder();
  encoder.copyBufferToBuffer(buffer, 0, copy, 0, buffer.size);
  device.queue.submit([encoder.finish()]);
  await copy.mapAsync(GPUMapMode.READ);
  const contents = Buffer.from(copy.getMappedRange()).toString("base64");
  copy.destroy();
  return contents;
}

async function run(module, { buffers, dispatches, rows, downloads }) {
  device.pushErrorScope("validation");
  groupLayout ??= device.createBindGroupLayout({
    entries: buffers.map(({ binding, isReadOnly }) => ({
      binding,
      visibility: GPUShaderStage.COMPUTE,
      buffer: { type: isReadOnly ? "read-only-storage" : "storage" },
    })),
  });
  const bound = new Map(buffers.map((buffer) => [buffer.binding, upload(buffer)]));
  const entries = [...bound].map(([binding, buffer]) => ({ binding, resource: { buffer } }));

  const encoder = device.createCommandEncoder();
  const pass = encoder.beginComputePass();
  pass.setBindGroup(0, device.createBindGroup({ layout: groupLayout, entries }));
  for (const { entryPoint, groups } of dispatches) {
    pipelines[entryPoint] ??= device.createComputePipeline({
      layout: device.createPipelineLayout({ bindGroupLayouts: [groupLayout] }),
      compute: { module, entryPoint },
    });
    pass.setPipeline(pipelines[entryPoint]);
    pass.dispatchWorkgroups(groups, rows);
  }
  pass.end();
  device.queue.submit([encoder.finish()]);
  const error = await device.popErrorScope();
  if (error) fail(error.message);

  const contents = await Promise.all(downloads.map((binding) => download(bound.get(binding))));
  bound.forEach((buffer) => buffer.destroy());
  return contents;
}

let module;
for await (const line of createInterface({ input: process.stdin })) {
  if (module) {
    console.log(JSON.stringify(await run(module, JSON.parse(line))));
  } else {
    module = await compile(JSON.parse(line));
    console.log(JSON.stringify(adapter.info.device));
  }
}
process.exit(0);
