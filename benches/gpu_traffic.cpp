// What a batch costs the host on any GPU: bytes moved, submissions, and the calling thread's CPU time.
//
//     gpu_traffic VULKAN_LOADER LIBRARY...
//
// This program has the loader's soname, so each library's Vulkan calls come through it and are counted.
// That needs nothing from the library, and so works on any release.

#include <dlfcn.h>

#include <ctime>
#include <set>

#include "harness.hpp"

using namespace bench;

namespace {

constexpr size_t ROWS = 64, FEW = 5, ROUNDS = 3;

// The little of Vulkan that is read here.
using Function = void (*)();
using Handle = void *;
struct BufferCreateInfo {
    uint32_t type;
    const void *next;
    uint32_t flags;
    uint64_t size;
    uint32_t usage;
};
struct BufferCopy {
    uint64_t from, to, size;
};
constexpr uint32_t STORAGE_USAGE = 0x20;

struct Traffic {
    double up = 0, down = 0, submissions = 0, last_wait_ended = 0;
} traffic;
std::set<Handle> device_buffers;

double thread_milliseconds() {
    timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return double(now.tv_sec) * 1e3 + double(now.tv_nsec) / 1e6;
}

// The loader's function that `hook` stands in front of.
template <auto &hook>
decltype(&hook) real;

int create_buffer(Handle device, const BufferCreateInfo *info, const void *allocator, Handle *made) {
    int status = real<create_buffer>(device, info, allocator, made);
    device_buffers.erase(*made);
    if (info->usage & STORAGE_USAGE) device_buffers.insert(*made);
    return status;
}

void copy_buffer(Handle commands, Handle from, Handle to, uint32_t count, const BufferCopy *copies) {
    for (uint32_t copy = 0; copy < count; copy++)
        (device_buffers.count(to) ? traffic.up : traffic.down) += double(copies[copy].size);
    real<copy_buffer>(commands, from, to, count, copies);
}

int submit(Handle queue, uint32_t count, const void *batches, Handle fence) {
    traffic.submissions++;
    return real<submit>(queue, count, batches, fence);
}

int wait(Handle device, const void *semaphores, uint64_t timeout) {
    int status = real<wait>(device, semaphores, timeout);
    traffic.last_wait_ended = thread_milliseconds();
    return status;
}

template <auto &hook>
Function hooked(Function found) {
    real<hook> = reinterpret_cast<decltype(&hook)>(found);
    return reinterpret_cast<Function>(hook);
}

Function device_function(Handle device, const char *text) {
    Function found = real<device_function>(device, text);
    std::string name = found ? text : "";
    return name == "vkCreateBuffer"     ? hooked<create_buffer>(found)
           : name == "vkCmdCopyBuffer"  ? hooked<copy_buffer>(found)
           : name == "vkQueueSubmit"    ? hooked<submit>(found)
           : name == "vkWaitSemaphores" ? hooked<wait>(found)
                                        : found;
}

Function (*instance_function)(Handle, const char *);

template <class Pointer>
Pointer find(const char *library, const char *name) {
    void *handle = dlopen(library, RTLD_NOW | RTLD_DEEPBIND), *found = handle ? dlsym(handle, name) : nullptr;
    if (!found) fail(dlerror());
    return reinterpret_cast<Pointer>(found);
}

enum Wanted { TOKEN, BEST_FEW, WHOLE };
constexpr const char *WANTED[] = {"a token", "the best 5", "all of q"};

void report(const char *library, const Rows<float> &batch, Wanted wanted, int steps) {
    csx_decoder *solver;
    std::string config = "{regularizers: [js, coverage], backend: gpu, threads: 1, optimizer: {lr: 0.1, tol: 0, steps: " +
                         std::to_string(steps) + "}}";
    check(find<decltype(&csx_decoder_new)>(library, "csx_decoder_new")(config.c_str(), &solver, &error));
    auto run = find<decltype(&csx_batch_run)>(library, "csx_batch_run");

    std::vector<uint64_t> seeds(ROWS);
    for (size_t row = 0; row < ROWS; row++) seeds[row] = row;
    std::vector<csx_result> results(ROWS);
    std::vector<csx_token_prob> best(ROWS * FEW);
    std::vector<double> in_all, at_the_end;
    // The first round pays for buffers.
    for (size_t round = 0; round <= ROUNDS; round++) {
        auto rows = repeated(batch, ROWS);
        BatchCall call(rows[0], ROWS, results.data());
        call.settings.decoder = solver, call.settings.seeds = call.settings.steps = seeds.data();
        if (wanted == BEST_FEW) call.output.sparse = best.data(), call.output.sparse_capacity = FEW;
        if (wanted == WHOLE) call.output.overwrite = rows[0];
        traffic = {};
        double start = thread_milliseconds();
        check(run(&call.input, &call.settings, &call.output, &error));
        double end = thread_milliseconds();
        if (round > 0) in_all.push_back(end - start), at_the_end.push_back(end - traffic.last_wait_ended);
    }
    for (auto &result : results)
        if (result.backend != CSX_BACKEND_GPU) fail("a row was handed back");
    if (traffic.last_wait_ended == 0) fail("the library's Vulkan calls did not come through here");
    std::printf("| %-10s | %7.2f | %9.2f | %11.0f | %9.2f | %18.2f | %s\n", WANTED[wanted], traffic.up / 1e6,
                traffic.down / 1e6, traffic.submissions, median(in_all), median(at_the_end), library);
    std::fflush(stdout);
    find<decltype(&csx_decoder_free)>(library, "csx_decoder_free")(solver);
}

}  // namespace

extern "C" Function vkGetInstanceProcAddr(Handle instance, const char *name) {
    Function found = instance_function(instance, name);
    return found && std::string(name) == "vkGetDeviceProcAddr" ? hooked<device_function>(found) : found;
}

int main(int argc, char **argv) {
    if (argc < 3) fail("usage: gpu_traffic VULKAN_LOADER LIBRARY...");
    instance_function = find<decltype(instance_function)>(argv[1], "vkGetInstanceProcAddr");
    int steps = std::getenv("STEPS") ? std::atoi(std::getenv("STEPS")) : 50;
    std::printf("%zu rows of %zu logits, %d steps of JS + coverage, on one thread.\n\n", ROWS, VOCAB, steps);
    std::puts("| Wanted     | Up (MB) | Down (MB) | Submissions | Host (ms) | After the GPU (ms) | Library");
    std::puts("|------------|---------|-----------|-------------|-----------|--------------------|--------");
    auto batch = widened_rows();
    for (Wanted wanted : {TOKEN, BEST_FEW, WHOLE})
        for (int library = 2; library < argc; library++) report(argv[library], batch, wanted, steps);
}
