// An Oclgrind plugin that writes down every access to global memory, for accesses.py to count.
// After each launch it appends to the file that ACCESS_LOG names.

#include <oclgrind/Context.h>
#include <oclgrind/Memory.h>
#include <oclgrind/Plugin.h>
#include <oclgrind/WorkItem.h>

#include <cstdlib>
#include <fstream>

namespace {

struct Access { uint64_t launch, work_item, instruction, address, bytes; };

class AccessLog : public oclgrind::Plugin {
  public:
    using Plugin::Plugin;
    using Memory = oclgrind::Memory;
    using WorkItem = oclgrind::WorkItem;

    bool isThreadSafe() const override { return false; }

    void memoryLoad(const Memory *memory, const WorkItem *by, size_t address, size_t bytes) override {
        if (memory->getAddressSpace() != oclgrind::AddrSpaceGlobal) return;
        auto instruction = reinterpret_cast<uint64_t>(by->getCurrentInstruction());
        accesses.push_back({launch, by->getGlobalIndex(), instruction, address, bytes});
    }

    void memoryStore(const Memory *memory, const WorkItem *by, size_t address, size_t bytes, const uint8_t *) override {
        memoryLoad(memory, by, address, bytes);
    }

    void kernelEnd(const oclgrind::KernelInvocation *) override {
        std::ofstream file(std::getenv("ACCESS_LOG"), std::ios::binary | std::ios::app);
        file.write(reinterpret_cast<const char *>(accesses.data()), accesses.size() * sizeof(Access));
        accesses.clear();
        launch++;
    }

  private:
    uint64_t launch = 0;
    std::vector<Access> accesses;
};

}  // namespace

// Oclgrind looks for this name. The plugin lives as long as the process.
extern "C" void initializePlugins(oclgrind::Context *context) { context->registerPlugin(new AccessLog(context)); }
