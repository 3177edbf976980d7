// The Verilated accelerator on a model of the board's memory: two 128-bit ports, each moving a
// beat a cycle, 40 cycles after the request. It also checks the accelerator's side of AXI.

#include <array>
#include <cstdint>
#include <cstring>
#include <deque>
#include <map>
#include <random>

#include "Vaccelerator.h"
#include "verilated.h"

namespace {

constexpr int kLatency = 40, kBeatBytes = 16, kBeats = 16, kBurstBytes = kBeatBytes * kBeats;
constexpr size_t kOutstanding = 8;
constexpr int kDecodeError = 3, kRegisterTimeout = 100;

struct Burst {
  uint32_t address;
  uint64_t due;
  int beat = 0;
  std::array<uint8_t, kBurstBytes> data{};
};

struct Memory {
  std::map<uint32_t, std::pair<uint8_t *, uint32_t>> regions;
  std::mt19937 random;
  uint64_t cycle = 0;
  uint32_t stall_percent = 0;
  int64_t bursts_until_stuck = -1;  // Then no more is answered until a reset.
  uint64_t frozen_until = 0;
  const char *violation = nullptr;

  uint8_t *find(uint32_t address) {
    auto after = regions.upper_bound(address);
    if (after == regions.begin()) return nullptr;
    auto &[start, region] = *--after;
    bool inside = uint64_t{address - start} + kBurstBytes <= region.second;
    return inside ? region.first + (address - start) : nullptr;
  }

  bool moves() {
    if (bursts_until_stuck == 0 || cycle < frozen_until) return false;
    return !stall_percent || random() % 100 >= stall_percent;
  }

  void require(bool condition, const char *rule) {
    if (!condition && !violation) violation = rule;
  }
};

struct AddressChannel {
  CData &valid, &ready, &length, &size, &kind;
  IData &address;
  bool was_waiting = false;
  uint32_t waiting_address = 0;

  bool accepted(Memory &memory) {
    memory.require(!was_waiting || (valid && address == waiting_address),
                   "an address changed before it was taken");
    was_waiting = valid && !ready;
    waiting_address = address;
    if (!valid || !ready) return false;
    memory.require(length == kBeats - 1 && size == 4 && kind == 1 && address % kBurstBytes == 0,
                   "a burst is not 16 aligned beats");
    memory.bursts_until_stuck -= memory.bursts_until_stuck > 0;
    return true;
  }
};

#define ADDRESS_CHANNEL(name) \
  {name##valid, name##ready, name##len, name##size, name##burst, name##addr}

// Each port's `drive` sets the inputs of a cycle, and `sample` sees what its clock edge will take.
struct ReadPort {
  AddressChannel request;
  CData &valid, &ready, &last, &response;
  VlWide<4> &data;
  std::deque<Burst> bursts{};
  bool holds = false;

  void drive(Memory &memory) {
    request.ready = bursts.size() < kOutstanding && memory.moves();
    valid = holds || (!bursts.empty() && bursts.front().due <= memory.cycle && memory.moves());
    if (!valid || holds) return;
    const Burst &burst = bursts.front();
    const uint8_t *source = memory.find(burst.address);
    if (source) memcpy(data.data(), source + burst.beat * kBeatBytes, kBeatBytes);
    response = source ? 0 : kDecodeError;
    last = burst.beat == kBeats - 1;
  }

  void sample(Memory &memory) {
    holds = valid && !ready;
    if (valid && ready && ++bursts.front().beat == kBeats) bursts.pop_front();
    if (request.accepted(memory)) bursts.push_back({request.address, memory.cycle + kLatency});
  }

  void reset() { bursts.clear(), holds = request.was_waiting = false; }
};

// Data reaches memory only with the response, so that a read which did not wait finds old data.
struct WritePort {
  AddressChannel request;
  Vaccelerator &top;
  std::deque<Burst> filling{}, full{};
  bool holds = false, data_waits = false;

  void drive(Memory &memory) {
    request.ready = filling.size() + full.size() < kOutstanding && memory.moves();
    top.m_axi1_wready = !filling.empty() && memory.moves();
    top.m_axi1_bvalid =
        holds || (!full.empty() && full.front().due <= memory.cycle && memory.moves());
    if (!top.m_axi1_bvalid || holds) return;
    uint8_t *target = memory.find(full.front().address);
    if (target) memcpy(target, full.front().data.data(), kBurstBytes);
    top.m_axi1_bresp = target ? 0 : kDecodeError;
  }

  void sample(Memory &memory) {
    holds = top.m_axi1_bvalid && !top.m_axi1_bready;
    if (top.m_axi1_bvalid && top.m_axi1_bready) full.pop_front();
    memory.require(!data_waits || top.m_axi1_wvalid, "write data was withdrawn");
    data_waits = top.m_axi1_wvalid && !top.m_axi1_wready;
    if (top.m_axi1_wvalid && top.m_axi1_wready) {
      Burst &burst = filling.front();
      memcpy(&burst.data[burst.beat * kBeatBytes], top.m_axi1_wdata.data(), kBeatBytes);
      bool is_last = ++burst.beat == kBeats;
      memory.require(is_last == top.m_axi1_wlast, "WLAST is not on the last beat");
      memory.require(top.m_axi1_wstrb == 0xFFFF, "a beat is not whole");
      if (is_last) {
        burst.due = memory.cycle + kLatency;
        full.push_back(burst), filling.pop_front();
      }
    }
    if (request.accepted(memory)) filling.push_back({request.address, 0});
  }

  void reset() { filling.clear(), full.clear(), holds = data_waits = request.was_waiting = false; }
};

#define READ_PORT(name) \
  {ADDRESS_CHANNEL(name##ar), name##rvalid, name##rready, name##rlast, name##rresp, name##rdata}

VerilatedContext *random_start(VerilatedContext *context) {
  context->randReset(2);  // As on the chip, the buffers start with anything in them.
  context->randSeed(1);
  context->threads(1);
  return context;
}

struct Board {
  VerilatedContext context;
  Vaccelerator top{random_start(&context)};
  Memory memory;
  ReadPort rows READ_PORT(top.m_axi0_), program READ_PORT(top.m_axi1_);
  WritePort results{ADDRESS_CHANNEL(top.m_axi1_aw), top};

  void settle() {
    rows.drive(memory), program.drive(memory), results.drive(memory);
    top.aclk = 0;
    top.eval();
  }

  void clock() {
    if (top.aresetn) rows.sample(memory), program.sample(memory), results.sample(memory);
    top.aclk = 1;
    top.eval();
    memory.cycle++;
  }

  // Runs up to and through the edge at which `signal` is high.
  bool handshake(const CData &signal, uint32_t *read = nullptr) {
    for (int waited = 0; waited < kRegisterTimeout; waited++) {
      settle();
      bool taken = signal;
      if (read) *read = top.s_axi_rdata;
      clock();
      if (taken) return true;
    }
    memory.require(false, "the control port does not answer");
    return false;
  }
};

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void board_reset(Board *board) {
  Vaccelerator &top = board->top;
  board->rows.reset(), board->program.reset(), board->results.reset();
  board->memory.bursts_until_stuck = -1, board->memory.frozen_until = 0;
  top.s_axi_awvalid = top.s_axi_wvalid = top.s_axi_arvalid = top.aresetn = 0;
  top.s_axi_bready = top.s_axi_rready = 1;
  for (int cycle = 0; cycle < 16; cycle++) board->settle(), board->clock();
  top.aresetn = 1;
}

Board *board_create() {
  Board *board = new Board;
  board_reset(board);
  return board;
}

void board_destroy(Board *board) { delete board; }

void board_map(Board *board, uint32_t address, uint8_t *data, uint32_t size) {
  board->memory.regions[address] = {data, size};
}

void board_unmap(Board *board, uint32_t address) { board->memory.regions.erase(address); }

void board_write(Board *board, uint32_t offset, uint32_t value) {
  Vaccelerator &top = board->top;
  top.s_axi_awaddr = offset, top.s_axi_wdata = value, top.s_axi_wstrb = 0xF;
  top.s_axi_awvalid = top.s_axi_wvalid = 1;
  board->handshake(top.s_axi_awready);
  top.s_axi_awvalid = top.s_axi_wvalid = 0;
  board->handshake(top.s_axi_bvalid);
}

uint32_t board_read(Board *board, uint32_t offset) {
  Vaccelerator &top = board->top;
  uint32_t value = 0;
  top.s_axi_araddr = offset, top.s_axi_arvalid = 1;
  board->handshake(top.s_axi_arready);
  top.s_axi_arvalid = 0;
  board->handshake(top.s_axi_rvalid, &value);
  return value;
}

// Stops early on the interrupt.
void board_run(Board *board, uint64_t cycles) {
  for (; cycles && !board->top.irq; cycles--) board->settle(), board->clock();
}

uint64_t board_cycle(Board *board) { return board->memory.cycle; }

const char *board_violation(Board *board) { return board->memory.violation; }

void board_stall(Board *board, uint32_t percent, uint32_t seed) {
  board->memory.stall_percent = percent;
  board->memory.random.seed(seed);
}

void board_stick(Board *board, int64_t bursts) { board->memory.bursts_until_stuck = bursts; }

void board_freeze(Board *board, uint64_t cycles) {
  board->memory.frozen_until = board->memory.cycle + cycles;
}
}
#pragma GCC visibility pop
