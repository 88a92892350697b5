// Writes llama.cpp's scores after each token, as rows of f32, to stdout. It then adds STEPS greedy tokens, with theirs.
// Usage: llama-scores MODEL CONTEXT STEPS TOKEN...
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "llama.h"

int main(int argc, char **argv) {
  llama_backend_init();
  ggml_backend_load_all();
  llama_model_params model_params = llama_model_default_params();
  ggml_backend_dev_t no_devices[] = {nullptr};
  model_params.devices = no_devices;
  llama_model *model = llama_model_load_from_file(argv[1], model_params);
  if (!model) return 1;

  llama_context_params params = llama_context_default_params();
  params.n_ctx = atoi(argv[2]);
  params.n_threads = params.n_threads_batch = 1;
  // On a CPU, its flash attention adds up in f16.
  params.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_DISABLED;
  llama_context *context = llama_init_from_model(model, params);
  if (!context) return 1;

  const int vocabulary = llama_vocab_n_tokens(llama_model_get_vocab(model));
  std::vector<llama_token> tokens;
  for (int i = 4; i < argc; i++) tokens.push_back(atoi(argv[i]));
  const size_t total = tokens.size() + atoi(argv[3]);
  for (size_t i = 0; i < total; i++) {
    if (llama_decode(context, llama_batch_get_one(&tokens[i], 1))) return 1;
    const float *scores = llama_get_logits_ith(context, -1);
    fwrite(scores, sizeof(float), vocabulary, stdout);
    if (i + 1 == tokens.size()) tokens.push_back(std::max_element(scores, scores + vocabulary) - scores);
  }
}
