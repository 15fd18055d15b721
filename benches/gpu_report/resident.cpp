// Times a step on logits that lie on the device: by the plan, and by downloading the rows for the CPU path.
//
//     resident FOLDER
//
// It leaves its rows and its figures in the folder, for versus_torch.py.

#include <thread>

#include "../../examples/gpu/vulkan/plan.hpp"
#include "../gpu_configs.hpp"
#include "../harness.hpp"

using namespace host;
using bench::NamedConfig, bench::VOCAB;
using composimplex::Backend, composimplex::Batch, composimplex::Decoder, composimplex::Logits, composimplex::Outputs;

namespace {

constexpr size_t MOST_ROWS = 64;

// versus_torch.py has a step for each of these names.
constexpr NamedConfig CONFIGS[] = {
    bench::BEST_OF_K, {"greedy", "greedy"}, {"plain sampling", "{}"}, {"top-p 0.95", "top_p: 0.95"}, bench::JS_AND_COVERAGE,
};

// The median of what `timed` returns, over half a second's worth of calls. They follow one another, since a GPU
// that idles lowers its clock.
double median_of(const std::function<double(size_t step)> &timed) {
    std::vector<double> times;
    for (double spent = 0; spent < 5e5;)
        spent += bench::microseconds([&] { times.push_back(timed(times.size())); });
    return bench::median(times);
}

// The two ways from rows on the device to their tokens. A short batch moves along the rows from step to step.
class Steps {
public:
    Steps(Kernels &kernels, const Buffer &logits, const char *config)
        : device_(kernels.device()),
          logits_(logits),
          downloaded_(device_.buffer(logits.size, Place::host)),
          decoder_(Decoder::create(config).value()),
          plan_(GpuPlan::create({decoder_}, {.rows = MOST_ROWS, .vocab = VOCAB}).value()),
          bound_(kernels, plan_, logits),
          timestamps_(device_.create(vkCreateQueryPool, vkDestroyQueryPool,
                                     {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                      .queryType = VK_QUERY_TYPE_TIMESTAMP, .queryCount = 2})) {}

    void by_plan(size_t rows, size_t step) {
        size_t offset = prepare(rows, step);
        device_.run([&](VkCommandBuffer commands) {
            vkCmdResetQueryPool(commands, timestamps_.get(), 0, 2);
            vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT, timestamps_.get(), 0);
            bound_.record_step(commands, batch_, offset);
            vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, timestamps_.get(), 1);
        });
    }

    void by_download(size_t rows, size_t step) {
        size_t offset = prepare(rows, step), count = rows * VOCAB;
        device_.run([&](VkCommandBuffer commands) {
            copy(commands, logits_, offset * sizeof(float), count * sizeof(float), downloaded_);
        });
        Span values(reinterpret_cast<const float *>(downloaded_.mapped), count);
        batch_.backend(Backend::cpu).threads(0).run(Logits(values, rows), Outputs().token()).value();
    }

    // The last plan's time by the device's own clock: what it would add to an engine's command buffer.
    double microseconds_on_device() const {
        uint64_t ticks[2];
        require(vkGetQueryPoolResults(device_.get(), timestamps_.get(), 0, 2, sizeof ticks, ticks, sizeof *ticks,
                                      VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT), "read its clock");
        return double(ticks[1] - ticks[0]) * device_.properties().limits.timestampPeriod / 1000;
    }

    // A draw within rounding of the border between two tokens may go either way, so one token may differ.
    void check_that_both_agree(size_t rows) {
        by_plan(rows, 0);
        by_download(rows, 0);
        size_t differing = 0;
        for (size_t row = 0; row < rows; row++) {
            csx_gpu_result result = plan_.result(bound_.results(), row).value();
            if (result.status != CSX_OK) bench::fail(std::string("a row ended with ") + csx_status_name(result.status));
            differing += result.token != batch_.results()[row].token;
        }
        if (differing > 1) bench::fail(std::to_string(differing) + " of the plan's tokens are not the CPU's");
    }

private:
    // Fills the batch, and returns its first logit's offset.
    size_t prepare(size_t rows, size_t step) {
        batch_.clear();
        for (size_t row = 0; row < rows; row++) batch_.add(decoder_, row, step);
        return step % (MOST_ROWS - rows + 1) * VOCAB;
    }

    const Device &device_;
    Buffer logits_, downloaded_;
    Decoder decoder_;
    GpuPlan plan_;
    BoundPlan bound_;
    Owned<VkQueryPool> timestamps_;
    Batch batch_;
};

}  // namespace

int main(int argc, char **argv) try {
    if (argc != 2) bench::fail("usage: resident FOLDER");
    std::string folder = argv[1];
    Device device;
    Kernels kernels = trusted_kernels(device);
    const char *adapter = device.properties().deviceName;
    bool is_hardware = device.properties().deviceType != VK_PHYSICAL_DEVICE_TYPE_CPU;
    std::printf("A token from each row of %zu logits in f32, in microseconds. The plan's whole step includes writing,\n"
                "recording, submitting and waiting. CPU: %s, %u threads. GPU: %s, through Vulkan\n",
                VOCAB, csx_simd_level(), std::thread::hardware_concurrency(), adapter);
    if (!is_hardware) std::puts("This adapter runs on the CPU: its times say nothing of a GPU.");

    auto rows_on_host = bench::repeated(bench::widened_rows(), MOST_ROWS);
    Buffer logits = device.upload(rows_on_host[0], MOST_ROWS * VOCAB * sizeof(float));
    std::ofstream rows_file(folder + "/rows.f32", std::ios::binary), figures(folder + "/figures.tsv");
    rows_file.write(reinterpret_cast<const char *>(rows_on_host[0]), std::streamsize(logits.size)).flush();
    figures << "adapter\tis_hardware\tname\tconfig\trows\tplan\tdownload" << std::endl;
    if (!rows_file || !figures) bench::fail("cannot write in " + folder);

    std::printf("\n| %-37s | Rows | Plan, on the device | Plan, whole step | Download and CPU | Plan times faster |%s\n",
                "Decoder", is_hardware ? " Whole step's target on a discrete GPU |" : "");
    std::printf("|%s|-----:|--------------------:|-----------------:|-----------------:|------------------:|%s\n",
                std::string(39, '-').c_str(), is_hardware ? "---|" : "");
    for (auto &[name, config] : CONFIGS) {
        Steps steps(kernels, logits, config);
        steps.check_that_both_agree(MOST_ROWS);
        for (size_t rows : {size_t(1), MOST_ROWS}) {
            std::vector<double> on_device;
            double plan = median_of([&](size_t step) {
                double took = bench::microseconds([&] { steps.by_plan(rows, step); });
                on_device.push_back(steps.microseconds_on_device());
                return took;
            });
            double download = median_of([&](size_t step) { return bench::microseconds([&] { steps.by_download(rows, step); }); });
            std::printf("| %-37s | %4zu | %19.0f | %16.0f | %16.0f | %17.3g |", name, rows, bench::median(on_device), plan,
                        download, download / plan);
            if (is_hardware && std::string(name) == bench::BEST_OF_K.name) {
                double target = rows == 1 ? 100 : 300;
                std::printf(" %.0f: %s |", target, plan <= target ? "met" : "missed");
            }
            std::puts("");
            std::fflush(stdout);
            figures << adapter << '\t' << is_hardware << '\t' << name << '\t' << config << '\t' << rows << '\t' << plan
                    << '\t' << download << std::endl;
        }
    }
} catch (const std::exception &error) {
    bench::fail(error.what());
}
