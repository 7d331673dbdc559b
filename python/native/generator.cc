// Text generation. The Python class reads each Generation from one thread at a time.
#include "tiercel/generator.hpp"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>

#include <algorithm>
#include <cstring>

#include "python/native/bindings.h"
#include "python/native/gil.h"

namespace tiercel::python {
namespace {

// `function` gives a byte for each token.
void SetMask(GenerateOptions& options, const nb::callable& function) {
  options.mask = [held = Share(function)](const std::vector<int32_t>& reply, uint8_t* allowed,
                                          size_t size) {
    const WithGil gil;
    const auto mask = nb::cast<nb::bytes>(CallPython(held.get(), reply));
    std::memcpy(allowed, mask.data(), std::min(size, mask.size()));
  };
}

template <typename Prompt>
Generation Start(const Generator& generator, const Prompt& prompt, const GenerateOptions& options) {
  const WithoutGil released;
  return generator.Start(prompt, options);
}

Generation StartText(const Generator& generator, const nb::bytes& text,
                     const GenerateOptions& options) {
  return Start(generator, std::string(text.c_str(), text.size()), options);
}

void InitGenerator(Generator* self, const Model& model, size_t cache_tokens, int32_t step_tokens,
                   int32_t max_running, bool drafts) {
  const WithoutGil released;
  new (self) Generator(model, {cache_tokens, step_tokens, max_running, drafts});
}

std::map<std::string, uint64_t> Counts(const Generator& generator) {
  const tiercel_generator_counts counts = generator.counts();
  return {{"steps", counts.steps},
          {"step_requests", counts.step_requests},
          {"step_tokens", counts.step_tokens},
          {"unfinished", counts.unfinished}};
}

// A reply may hold a zero byte.
nb::str TextOf(const Reply& reply) {
  return nb::steal<nb::str>(
      Own(PyUnicode_DecodeUTF8(reply.text.data(), std::ssize(reply.text), "replace")).release());
}

}  // namespace

void BindGenerator(nb::module_& module) {
  nb::class_<GenerateOptions>(module, "GenerateOptions")
      .def(nb::init<>())
      .def_rw("max_tokens", &GenerateOptions::max_tokens)
      .def_rw("temperature", &GenerateOptions::temperature)
      .def_rw("top_k", &GenerateOptions::top_k)
      .def_rw("top_p", &GenerateOptions::top_p)
      .def_rw("min_p", &GenerateOptions::min_p)
      .def_rw("repetition_penalty", &GenerateOptions::repetition_penalty)
      .def_rw("presence_penalty", &GenerateOptions::presence_penalty)
      .def_rw("frequency_penalty", &GenerateOptions::frequency_penalty)
      .def_rw("logit_bias", &GenerateOptions::logit_bias)
      .def_rw("seed", &GenerateOptions::seed)
      .def_rw("stop", &GenerateOptions::stop)
      .def_rw("ignore_eos", &GenerateOptions::ignore_eos)
      .def_rw("logprobs", &GenerateOptions::logprobs, nb::for_setter(nb::arg("value").none()))
      .def_rw("prompt_logprobs", &GenerateOptions::prompt_logprobs)
      .def_rw("chat", &GenerateOptions::chat)
      .def("set_mask", SetMask, "function"_a);

  nb::class_<Reply>(module, "Reply")
      .def_prop_ro("text", TextOf)
      .def_ro("tokens", &Reply::tokens)
      .def_ro("logprobs", &Reply::logprobs)
      .def_ro("top_logprobs", &Reply::top_logprobs)
      .def_ro("prompt_logprobs", &Reply::prompt_logprobs)
      .def_ro("prompt_tokens", &Reply::prompt_tokens)
      .def_ro("cached_tokens", &Reply::cached_tokens)
      .def_ro("finish_reason", &Reply::finish_reason);

  nb::class_<Generation>(module, "Generation")
      .def("next", &Generation::Next, "seconds"_a, ReleasesGil())
      .def("finish", &Generation::Finish, "seconds"_a, ReleasesGil())
      .def("cancel", &Generation::Cancel);

  nb::class_<Generator>(module, "Generator")
      .def("__init__", InitGenerator, "model"_a, nb::kw_only(), "cache_tokens"_a, "step_tokens"_a,
           "max_running"_a, "drafts"_a)
      .def_prop_ro("context_length", &Generator::context_length)
      .def_prop_ro("vocabulary_size", &Generator::vocabulary_size)
      .def_prop_ro("counts", Counts)
      .def("start_text", StartText, "text"_a, "options"_a)
      .def("start_tokens", Start<std::vector<int32_t>>, "tokens"_a, "options"_a)
      .def("start_chat", Start<std::vector<ChatMessage>>, "messages"_a, "options"_a);
}

}  // namespace tiercel::python
