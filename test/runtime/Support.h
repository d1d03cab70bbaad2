// Lets a test stand where generated code does.
#ifndef EDGEWISE_TEST_RUNTIME_SUPPORT_H
#define EDGEWISE_TEST_RUNTIME_SUPPORT_H

#include "edgewise/edgewise.hpp"

#include <gtest/gtest.h>

#include <deque>
#include <random>

namespace edgewise::test {

/// A function whose code is a C++ lambda. Only the thread that runs the test may call it.
class HandWritten {
public:
  using Body = std::function<void(ew_host *, const ew_buffer *arguments)>;
  explicit HandWritten(Body body) : body(std::move(body)) {}

  HandWritten &takes(DLDataType dtype, std::vector<int64_t> shape) {
    arguments.push_back(tensorType(dtype, std::move(shape)));
    return *this;
  }
  HandWritten &takesGraph(int64_t idBits) {
    arguments.push_back({EW_KIND_GRAPH, kDLInt, idBits, 0, nullptr});
    return *this;
  }
  HandWritten &returns(DLDataType dtype, std::vector<int64_t> shape) {
    results.push_back(tensorType(dtype, std::move(shape)));
    return *this;
  }

  HandWritten &runsOnGpu(const ew_device_code &code) {
    deviceCode = &code;
    return *this;
  }

  /// An entry has no state of its own, so it runs the body that was converted last.
  operator const ew_function_info &() {
    static const Body *current = nullptr;
    current = &body;
    info = {"test",
            [](ew_host *host, const ew_buffer *buffers) { (*current)(host, buffers); },
            std::ssize(arguments),
            arguments.data(),
            std::ssize(results),
            results.data(),
            deviceCode};
    return info;
  }

private:
  ew_type_info tensorType(DLDataType dtype, std::vector<int64_t> shape) {
    const std::vector<int64_t> &kept = shapes.emplace_back(std::move(shape));
    return {EW_KIND_TENSOR, dtype.code, dtype.bits, std::ssize(kept), kept.data()};
  }

  Body body;
  std::deque<std::vector<int64_t>> shapes;
  std::vector<ew_type_info> arguments, results;
  const ew_device_code *deviceCode = nullptr;
  ew_function_info info{};
};

/// Runs `body` as a call without arguments or results.
inline void withHost(Context &context, const std::function<void(ew_host *)> &body) {
  context.call(HandWritten([&](ew_host *host, const ew_buffer *) { body(host); }), {});
}

inline void withHost(const std::function<void(ew_host *)> &body) {
  Context context;
  withHost(context, body);
}

inline testing::AssertionResult failsWith(ew_code code, std::string_view text,
                                          const std::function<void()> &action) {
  try {
    action();
  } catch (const Error &error) {
    if (error.code() == code && std::string_view(error.what()).find(text) != text.npos)
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << "got code " << error.code() << ": " << error.what();
  }
  return testing::AssertionFailure() << "it succeeded";
}

#define EXPECT_FAILURE(code, text, ...) EXPECT_TRUE(failsWith(code, text, [&] { __VA_ARGS__; }))

inline bool isAligned(const void *data, uintptr_t alignment = EW_ALIGNMENT) {
  return reinterpret_cast<uintptr_t>(data) % alignment == 0;
}

template <typename Id>
struct Edges {
  std::vector<Id> sources, destinations;
  int64_t numSources, numDestinations;

  Id size() const { return Id(sources.size()); }
  Graph build() const { return {view(sources), view(destinations), numSources, numDestinations}; }
};

/// Skewed towards a few destinations, so it has hubs, repeated edges and isolated nodes.
template <typename Id>
Edges<Id> randomEdges(std::mt19937 &random, int64_t numSources, int64_t numDestinations,
                      int64_t numEdges) {
  Edges<Id> edges{{}, {}, numSources, numDestinations};
  for (int64_t edge = 0; edge < numEdges; ++edge) {
    uint64_t rank = random() % numDestinations;
    rank >>= random() % 12;
    edges.sources.push_back(Id(random() % numSources));
    edges.destinations.push_back(Id((rank * 7 + 3) % numDestinations));
  }
  return edges;
}

/// Runs each test in an empty folder.
class InEmptyFolder : public testing::Test {
protected:
  void SetUp() override {
    ASSERT_NE(mkdtemp(folder.data()), nullptr);
    std::filesystem::current_path(folder);
  }
  void TearDown() override {
    std::filesystem::current_path(previous);
    std::filesystem::remove_all(folder);
  }

private:
  std::filesystem::path previous = std::filesystem::current_path();
  std::string folder = std::filesystem::temp_directory_path() / "edgewise-XXXXXX";
};

} // namespace edgewise::test

#endif
