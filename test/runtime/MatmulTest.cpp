#include "Support.h"

namespace edgewise::test {
namespace {

/// Small integers keep every sum exact.
template <typename Real>
void expectProducts(Context &context) {
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): tests must repeat.
  auto randomMatrix = [&](int64_t size) {
    std::vector<Real> matrix(size);
    std::ranges::generate(matrix, [&] { return Real(random() % 9) - 4; });
    return matrix;
  };
  const int64_t shapes[][3] = {{1, 1, 1}, {37, 5, 19}, {0, 3, 2}, {3, 0, 2}, {3, 2, 0}};
  for (const auto &shape : shapes) {
    int64_t m = shape[0], n = shape[1], k = shape[2];
    for (bool transposeB : {false, true}) {
      auto a = randomMatrix(m * k), b = randomMatrix(k * n), c = randomMatrix(m * n);
      std::vector<Real> expected(m * n);
      for (int64_t row = 0; row < m; ++row)
        for (int64_t column = 0; column < n; ++column)
          for (int64_t inner = 0; inner < k; ++inner)
            expected[row * n + column] +=
                a[row * k + inner] * b[transposeB ? column * k + inner : inner * n + column];
      withHost(context, [&](ew_host *host) {
        host->matmul(host, sizeof(Real) * 8, m, n, k, a.data(), b.data(), transposeB, c.data());
      });
      EXPECT_EQ(c, expected) << m << " x " << n << " x " << k << ", transposed " << transposeB;
    }
  }
}

TEST(Matmul, UsesOpenBlasByDefault) {
  Context context;
  expectProducts<float>(context);
  expectProducts<double>(context);
}

TEST(Matmul, GivesTheCallbackStridedMatrices) {
  auto multiply = [](void *calls, const DLTensor *a, const DLTensor *b, DLTensor *c) -> ew_status {
    auto at = [](const DLTensor *matrix, int64_t row, int64_t column) -> float & {
      return static_cast<float *>(
          matrix->data)[row * matrix->strides[0] + column * matrix->strides[1]];
    };
    for (int64_t row = 0; row < c->shape[0]; ++row) {
      for (int64_t column = 0; column < c->shape[1]; ++column) {
        at(c, row, column) = 0;
        for (int64_t inner = 0; inner < b->shape[0]; ++inner)
          at(c, row, column) += at(a, row, inner) * at(b, inner, column);
      }
    }
    ++*static_cast<int *>(calls);
    return nullptr;
  };
  int calls = 0;
  Context context;
  ew_context_set_matmul(context.get(), multiply, &calls);
  expectProducts<float>(context);
  EXPECT_EQ(calls, 4) << "empty products must not reach the callback";
}

TEST(Matmul, ACallbacksFailureBecomesTheCalls) {
  auto multiplyWith = [](ew_matmul_fn callback) {
    Context context;
    ew_context_set_matmul(context.get(), callback, nullptr);
    float a = 1, b = 1, c = 0;
    withHost(context, [&](ew_host *host) { host->matmul(host, 32, 1, 1, 1, &a, &b, 0, &c); });
  };
  EXPECT_FAILURE(EW_NOT_FOUND, "no BLAS",
                 multiplyWith([](void *, const DLTensor *, const DLTensor *, DLTensor *) {
                   return ew_status_create(EW_NOT_FOUND, "no BLAS");
                 }));
  EXPECT_FAILURE(EW_OUT_OF_MEMORY, "out of memory",
                 multiplyWith([](void *, const DLTensor *, const DLTensor *,
                                 DLTensor *) -> ew_status { throw std::bad_alloc(); }));
}

} // namespace
} // namespace edgewise::test
