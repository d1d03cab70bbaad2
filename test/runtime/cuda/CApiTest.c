/* Calls a function on a GPU from plain C99. Its kernel is in the PTX file that is the argument. */
#include "../Expect.h"
#include "edgewise/runtime.h"

static void twice(ew_host *host, const ew_buffer *arguments) {
  static const ew_device_kernel kernel = {.name = "doubleRows",
                                          .traversal = EW_TRAVERSE_ROWS,
                                          .threads = 128,
                                          .warp_items = 32,
                                          .max_warps = 1024,
                                          .phases = 1};
  int64_t rows = arguments[0].rows;
  ew_buffer buffers[] = {arguments[0], {host->result(host, 0, rows), rows}};
  host->launch_on_device(host, &kernel, buffers, NULL, rows, 2, NULL, 0);
}

static ew_module *wrapModule(const char *path) {
  static char ptx[1 << 16];
  static const ew_device_image image = {EW_IMAGE_PTX, 80, ptx, sizeof(ptx)};
  static const ew_device_code code = {1, &image};
  static const int64_t shape[] = {EW_DYNAMIC};
  static const ew_type_info vector = {EW_KIND_TENSOR, kDLFloat, 32, 1, shape};
  static const ew_function_info function = {"twice", twice, 1, &vector, 1, &vector, &code};
  static const ew_module_info info = {
      EW_MODULE_VERSION, sizeof(ew_host), "", 1, &function, NULL, NULL, NULL};
  FILE *file = fopen(path, "r");
  EXPECT(file && fread(ptx, 1, sizeof(ptx), file) < sizeof(ptx));
  fclose(file);
  ew_module *module = NULL;
  EXPECT(!ew_module_wrap(&info, NULL, NULL, &module));
  return module;
}

int main(int argc, char **argv) {
  EXPECT(argc == 2);
  ew_module *module = wrapModule(argv[1]);
  ew_context *context = NULL;
  const ew_function_info *function = NULL;
  int32_t architecture = 0;
  EXPECT(!ew_device_architecture(0, &architecture) && architecture >= 80);
  EXPECT(!ew_module_find(module, NULL, &function));
  EXPECT(!ew_context_create(&context));

  const DLDevice cpu = {kDLCPU, 0}, gpu = {kDLCUDA, 0};
  float values[] = {1, 2, 3};
  int64_t length = 3;
  DLTensor given = {values, cpu, 1, {kDLFloat, 32, 1}, &length, NULL, 0};
  DLManagedTensorVersioned *input = NULL, *output = NULL, *result = NULL;
  EXPECT(!ew_tensor_copy(context, &given, gpu, &input));
  ew_argument argument = {&input->dl_tensor, NULL};
  EXPECT(!ew_call(context, function, &argument, 1, &output, 1));
  EXPECT(output->dl_tensor.device.device_type == kDLCUDA);
  EXPECT(!ew_tensor_copy(context, &output->dl_tensor, cpu, &result));
  const float *doubled = result->dl_tensor.data;
  EXPECT(doubled[0] == 2 && doubled[1] == 4 && doubled[2] == 6);

  input->deleter(input);
  output->deleter(output);
  result->deleter(result);
  ew_context_release(context);
  ew_module_release(module);
  return EXIT_SUCCESS;
}
