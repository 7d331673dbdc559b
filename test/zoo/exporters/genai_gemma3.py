"""Gemma 3, through an older builder.

The newer one needs `transformers` 5, but reads this family's rotations where 4 had them.
"""

from test.zoo.exporters.genai import WINDOW, build_all

if __name__ == "__main__":
    build_all({"Gemma3ForCausalLM": WINDOW | {"rope_local_base_freq": 100.0}})
