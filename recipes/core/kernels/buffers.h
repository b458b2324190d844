#pragma once

#include "ggml-backend.h"

namespace llama_core {

// Makes the buffers of upstream's repacking type quicker to fill. They hold the same bytes.
void speed_up_loading(ggml_backend_buffer_type_t repacking);

}  // namespace llama_core
