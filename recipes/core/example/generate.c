// Generates eight tokens, greedily. Usage: generate MODEL.gguf
#include <llama.h>
#include <mtmd.h>
#include <stdio.h>

int main(int argc, char ** argv) {
    llama_backend_init();
    struct llama_model * model = argc == 2 ? llama_model_load_from_file(argv[1], llama_model_default_params()) : NULL;
    if (!model) {
        return 1;
    }
    const struct llama_vocab * vocab   = llama_model_get_vocab(model);
    struct llama_context *     context = llama_init_from_model(model, llama_context_default_params());
    struct llama_sampler *     greedy  = llama_sampler_init_greedy();
    struct llama_batch_ext *   batch   = llama_batch_ext_init(context);
    fprintf(stderr, "libmtmd marks an image with %s\n", mtmd_default_marker());

    llama_token token = llama_vocab_bos(vocab);
    for (llama_pos position = 0; position < 8; position++) {
        llama_batch_ext_clear(batch);
        const int32_t index = llama_batch_ext_add_token(batch, 0, token);
        llama_batch_ext_set_pos(batch, index, &position);
        llama_batch_ext_set_output_logits(batch, index, true);
        if (llama_process(context, LLAMA_PROCESS_TYPE_DECODE, batch) != 0) {
            return 1;
        }
        token = llama_sampler_sample(greedy, context, -1);

        char piece[256];
        printf("%.*s", llama_token_to_piece(vocab, token, piece, sizeof piece, 0, false), piece);
    }
    printf("\n");

    llama_batch_ext_free(batch);
    llama_sampler_free(greedy);
    llama_free(context);
    llama_model_free(model);
    return 0;
}
