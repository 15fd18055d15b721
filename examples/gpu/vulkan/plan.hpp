// All that a Vulkan engine adds to run a plan: pipelines, bindings, and a step's commands.
#pragma once

#include <composimplex.hpp>
#include <map>

#include "device.hpp"

namespace host {

using composimplex::GpuPlan;
using composimplex::Span;

// The pipelines. Every plan has the same module and the same bindings, so one of these serves a device.
class Kernels {
public:
    Kernels(const Device &device, const GpuPlan &any_plan) : device_(device) {
        Span<const uint32_t> code = composimplex::GpuShader::spirv().value();
        module_ = device.create(vkCreateShaderModule, vkDestroyShaderModule,
                                {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                 .codeSize = code.size() * sizeof(uint32_t), .pCode = code.data()});
        std::vector<VkDescriptorSetLayoutBinding> bindings;
        for (const csx_gpu_buffer &buffer : any_plan.buffers())
            bindings.push_back({buffer.binding, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT});
        set_layout_ = device.create(vkCreateDescriptorSetLayout, vkDestroyDescriptorSetLayout,
                                    {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                     .bindingCount = uint32_t(bindings.size()), .pBindings = bindings.data()});
        VkDescriptorSetLayout set = set_layout();
        layout_ = device.create(vkCreatePipelineLayout, vkDestroyPipelineLayout,
                                {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                 .setLayoutCount = 1, .pSetLayouts = &set});
    }

    const Device &device() const { return device_; }
    VkDescriptorSetLayout set_layout() const { return set_layout_.get(); }
    VkPipelineLayout layout() const { return layout_.get(); }

    // Compiles an entry point when a plan first names it.
    VkPipeline pipeline(const char *entry_point) {
        Owned<VkPipeline> &kept = pipelines_[entry_point];
        if (kept) return kept.get();
        VkComputePipelineCreateInfo info{.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                         .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                                   .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                                   .module = module_.get(), .pName = entry_point},
                                         .layout = layout()};
        VkPipeline made;
        require(vkCreateComputePipelines(device_.get(), VK_NULL_HANDLE, 1, &info, nullptr, &made),
                std::string("compile ") + entry_point);
        kept = device_.own(made, vkDestroyPipeline);
        return made;
    }

private:
    const Device &device_;
    Owned<VkShaderModule> module_;
    Owned<VkDescriptorSetLayout> set_layout_;
    Owned<VkPipelineLayout> layout_;
    std::map<std::string, Owned<VkPipeline>> pipelines_;
};

// A plan, bound to the engine's logits and to buffers of its own. It is made once, and serves every step.
class BoundPlan {
public:
    BoundPlan(Kernels &kernels, const GpuPlan &plan, const Buffer &logits) : plan_(plan), layout_(kernels.layout()) {
        const Device &device = kernels.device();
        VkDescriptorPoolSize sizes{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, uint32_t(plan.buffers().size())};
        pool_ = device.create(vkCreateDescriptorPool, vkDestroyDescriptorPool,
                              {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                               .maxSets = 1, .poolSizeCount = 1, .pPoolSizes = &sizes});
        VkDescriptorSetLayout set_layout = kernels.set_layout();
        VkDescriptorSetAllocateInfo set_info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                             .descriptorPool = pool_.get(), .descriptorSetCount = 1, .pSetLayouts = &set_layout};
        require(vkAllocateDescriptorSets(device.get(), &set_info, &set_), "make a descriptor set");

        for (const csx_gpu_buffer &wanted : plan.buffers()) {
            // Only the trial's buffers have contents.
            Buffer buffer = wanted.role == CSX_GPU_BUFFER_LOGITS ? logits
                            : wanted.contents                    ? device.upload(wanted.contents, wanted.size)
                                                                 : device.buffer(wanted.size);
            buffers_.emplace(wanted.role, buffer);
            VkDescriptorBufferInfo whole{buffer.handle.get(), 0, VK_WHOLE_SIZE};
            VkWriteDescriptorSet write{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET, .dstSet = set_,
                                       .dstBinding = wanted.binding, .descriptorCount = 1,
                                       .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, .pBufferInfo = &whole};
            vkUpdateDescriptorSets(device.get(), 1, &write, 0, nullptr);
        }
        up_ = device.buffer(buffer(CSX_GPU_BUFFER_PARAMETERS).size, Place::host);
        down_ = device.buffer(buffer(CSX_GPU_BUFFER_RESULTS).size, Place::host);
        for (const csx_gpu_dispatch &dispatch : plan.dispatches()) pipelines_.push_back(kernels.pipeline(dispatch.entry_point));
    }

    // Records a step for the batch's rows, whose logits start `offset` entries into their buffer. An engine
    // calls this after its output layer, in the same command buffer.
    void record_step(VkCommandBuffer commands, const composimplex::Batch &batch, size_t offset) const {
        size_t size = plan_.write_step(batch, {up_.mapped, up_.size}, offset).value();
        copy(commands, up_, 0, size, buffer(CSX_GPU_BUFFER_PARAMETERS));
        record_dispatches(commands, batch.size());
    }

    void record_dispatches(VkCommandBuffer commands, size_t rows) const {
        vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout_, 0, 1, &set_, 0, nullptr);
        for (size_t index = 0; index < pipelines_.size(); index++) {
            vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipelines_[index]);
            vkCmdDispatch(commands, plan_.dispatches()[index].groups, uint32_t(rows), 1);
            barrier(commands);
        }
        copy(commands, buffer(CSX_GPU_BUFFER_RESULTS), 0, rows * plan_.result_size(), down_);
    }

    // The rows' results, once those commands have run.
    Span<const uint8_t> results() const { return {down_.mapped, down_.size}; }

private:
    const Buffer &buffer(int32_t role) const { return buffers_.find(role)->second; }

    GpuPlan plan_;
    VkPipelineLayout layout_;
    Owned<VkDescriptorPool> pool_;
    VkDescriptorSet set_;
    std::multimap<int32_t, Buffer> buffers_;  // by role
    Buffer up_, down_;
    std::vector<VkPipeline> pipelines_;
};

// Runs the trial, and gives kernels only if the driver passes it.
inline Kernels trusted_kernels(const Device &device) {
    GpuPlan trial = GpuPlan::trial().value();
    Kernels kernels(device, trial);
    const csx_gpu_buffer &given = *std::ranges::find(trial.buffers().begin(), trial.buffers().end(),
                                                     CSX_GPU_BUFFER_LOGITS, &csx_gpu_buffer::role);
    Buffer logits = device.upload(given.contents, given.size);
    BoundPlan bound(kernels, trial, logits);
    device.run([&](VkCommandBuffer commands) { bound.record_dispatches(commands, trial.rows()); });
    GpuPlan::check_trial(device.download<uint8_t>(logits, 0, logits.size), bound.results()).value();
    return kernels;
}

}  // namespace host
