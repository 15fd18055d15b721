// What a Vulkan engine has already: a device, buffers, and a way to run commands. Nothing here knows of plans.
#pragma once

#include <vulkan/vulkan.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace host {

inline void require(VkResult result, const std::string &what) {
    if (result < 0) throw std::runtime_error("Vulkan could not " + what + ": error " + std::to_string(result));
}

// Destroys the object with its last copy. Vulkan's handles are pointers on 64-bit systems.
template <class Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

struct Buffer {
    Owned<VkDeviceMemory> memory;
    Owned<VkBuffer> handle;
    size_t size = 0;
    uint8_t *mapped = nullptr;  // null unless the buffer is in host memory
};

enum class Place { device, host };

// Makes the commands after it, and the host, see what those before it wrote.
inline void barrier(VkCommandBuffer commands) {
    VkMemoryBarrier memory{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                           .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
                           .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT};
    VkPipelineStageFlags work = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
    vkCmdPipelineBarrier(commands, work, work | VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &memory, 0, nullptr, 0, nullptr);
}

// Copies bytes from an offset in one buffer to the start of another.
inline void copy(VkCommandBuffer commands, const Buffer &from, size_t offset, size_t size, const Buffer &to) {
    VkBufferCopy region{.srcOffset = offset, .size = size};
    vkCmdCopyBuffer(commands, from.handle.get(), to.handle.get(), 1, &region);
    barrier(commands);
}

// It needs Vulkan 1.1 and no optional feature. It must outlive all that it makes.
class Device {
public:
    Device() {
        VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_1};
        VkInstanceCreateInfo instance_info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
        VkInstance instance;
        require(vkCreateInstance(&instance_info, nullptr, &instance), "find a driver");
        instance_.reset(instance, [](VkInstance made) { vkDestroyInstance(made, nullptr); });

        VkPhysicalDevice adapter = best_adapter(instance);
        vkGetPhysicalDeviceProperties(adapter, &properties_);
        vkGetPhysicalDeviceMemoryProperties(adapter, &memory_);
        uint32_t family = compute_family(adapter);
        float priority = 1;
        VkDeviceQueueCreateInfo queue_info{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                           .queueFamilyIndex = family, .queueCount = 1, .pQueuePriorities = &priority};
        VkDeviceCreateInfo device_info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                       .queueCreateInfoCount = 1, .pQueueCreateInfos = &queue_info};
        VkDevice device;
        require(vkCreateDevice(adapter, &device_info, nullptr, &device), "open a device");
        device_.reset(device, [](VkDevice made) { vkDestroyDevice(made, nullptr); });
        vkGetDeviceQueue(device, family, 0, &queue_);

        pool_ = create(vkCreateCommandPool, vkDestroyCommandPool,
                       {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                        .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT, .queueFamilyIndex = family});
        VkCommandBufferAllocateInfo commands_info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                                  .commandPool = pool_.get(), .commandBufferCount = 1};
        require(vkAllocateCommandBuffers(device, &commands_info, &commands_), "make a command buffer");
    }

    VkDevice get() const { return device_.get(); }
    const VkPhysicalDeviceProperties &properties() const { return properties_; }

    template <class Handle>
    Owned<Handle> own(Handle handle, void (*destroy)(VkDevice, Handle, const VkAllocationCallbacks *)) const {
        return {handle, [device = get(), destroy](Handle made) { destroy(device, made, nullptr); }};
    }

    template <class Info, class Handle>
    Owned<Handle> create(VkResult (*make)(VkDevice, const Info *, const VkAllocationCallbacks *, Handle *),
                         void (*destroy)(VkDevice, Handle, const VkAllocationCallbacks *), const Info &info) const {
        Handle handle;
        require(make(get(), &info, nullptr, &handle), "make an object of structure type " + std::to_string(info.sType));
        return own(handle, destroy);
    }

    Buffer buffer(size_t size, Place place = Place::device) const {
        Buffer made{.size = size};
        made.handle = create(vkCreateBuffer, vkDestroyBuffer,
                             {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = size,
                              .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                       VK_BUFFER_USAGE_TRANSFER_DST_BIT});
        VkMemoryRequirements needs;
        vkGetBufferMemoryRequirements(get(), made.handle.get(), &needs);
        made.memory = create(vkAllocateMemory, vkFreeMemory,
                             {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, .allocationSize = needs.size,
                              .memoryTypeIndex = memory_type(needs.memoryTypeBits, place)});
        require(vkBindBufferMemory(get(), made.handle.get(), made.memory.get(), 0), "bind memory");
        void *mapped = nullptr;
        if (place == Place::host) require(vkMapMemory(get(), made.memory.get(), 0, size, 0, &mapped), "map memory");
        made.mapped = static_cast<uint8_t *>(mapped);
        return made;
    }

    // Records a command buffer, submits it, and waits.
    void run(const std::function<void(VkCommandBuffer)> &record) const {
        VkCommandBufferBeginInfo begin{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                       .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
        require(vkBeginCommandBuffer(commands_, &begin), "start recording");
        record(commands_);
        require(vkEndCommandBuffer(commands_), "record commands");
        VkSubmitInfo submit{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands_};
        require(vkQueueSubmit(queue_, 1, &submit, VK_NULL_HANDLE), "submit commands");
        require(vkQueueWaitIdle(queue_), "finish its commands");
    }

    // A buffer on the device that holds these bytes.
    Buffer upload(const void *bytes, size_t size) const {
        Buffer staging = buffer(size, Place::host), made = buffer(size);
        std::memcpy(staging.mapped, bytes, size);
        run([&](VkCommandBuffer commands) { copy(commands, staging, 0, size, made); });
        return made;
    }

    template <class T>
    std::vector<T> download(const Buffer &from, size_t first, size_t count) const {
        Buffer staging = buffer(count * sizeof(T), Place::host);
        run([&](VkCommandBuffer commands) { copy(commands, from, first * sizeof(T), staging.size, staging); });
        std::vector<T> values(count);
        std::memcpy(values.data(), staging.mapped, staging.size);
        return values;
    }

private:
    // A discrete GPU if there is one, and a software driver only if there is nothing else.
    static VkPhysicalDevice best_adapter(VkInstance instance) {
        uint32_t count = 0;
        require(vkEnumeratePhysicalDevices(instance, &count, nullptr), "list adapters");
        std::vector<VkPhysicalDevice> adapters(count);
        require(vkEnumeratePhysicalDevices(instance, &count, adapters.data()), "list adapters");
        if (adapters.empty()) throw std::runtime_error("Vulkan has no adapter");
        return *std::ranges::min_element(adapters, {}, [](VkPhysicalDevice adapter) {
            VkPhysicalDeviceProperties of;
            vkGetPhysicalDeviceProperties(adapter, &of);
            return of.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU ? 0 : of.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU ? 2 : 1;
        });
    }

    static uint32_t compute_family(VkPhysicalDevice adapter) {
        VkQueueFamilyProperties families[16];
        uint32_t count = std::size(families);
        vkGetPhysicalDeviceQueueFamilyProperties(adapter, &count, families);
        for (uint32_t family = 0; family < count; family++)
            if (families[family].queueFlags & VK_QUEUE_COMPUTE_BIT) return family;
        throw std::runtime_error("the adapter has no compute queue");
    }

    // The host reads uncached memory very slowly, but not every driver has another kind.
    uint32_t memory_type(uint32_t allowed, Place place) const {
        VkMemoryPropertyFlags needed = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, liked = 0;
        if (place == Place::host) {
            needed = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
            liked = VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
        }
        for (VkMemoryPropertyFlags wanted : {needed | liked, needed})
            for (uint32_t type = 0; type < memory_.memoryTypeCount; type++)
                if ((allowed >> type & 1) && (memory_.memoryTypes[type].propertyFlags & wanted) == wanted) return type;
        throw std::runtime_error("the adapter has no suitable memory");
    }

    Owned<VkInstance> instance_;
    Owned<VkDevice> device_;
    Owned<VkCommandPool> pool_;
    VkQueue queue_;
    VkCommandBuffer commands_;
    VkPhysicalDeviceProperties properties_;
    VkPhysicalDeviceMemoryProperties memory_;
};

}  // namespace host
