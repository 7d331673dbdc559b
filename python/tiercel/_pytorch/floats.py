"""Makes constants of a module's floats, such as a norm's `eps`.

With `dynamic=True` PyTorch wraps each in a new tensor on every call, which for ResNet-18 takes
eight times as long as all its guards. An engine has them as constants anyway.
"""

from __future__ import annotations

import torch
from torch._dynamo import callback_handler, config
from torch._dynamo.exc import TensorifyScalarRestartAnalysis
from torch._dynamo.source import AttrSource

# PyTorch compiles under a lock.
_has_changed_config = False


def _restore_config(*_: object) -> None:
    global _has_changed_config
    if _has_changed_config:
        config.specialize_float = _has_changed_config = False


def fix_attributes(module: torch.fx.GraphModule) -> None:
    """Has PyTorch trace again, if the graph takes floats and all of them are attributes."""
    global _has_changed_config
    arguments = [node.meta["grapharg"] for node in module.graph.find_nodes(op="placeholder")]
    are_attributes = [isinstance(x.source, AttrSource) for x in arguments if x.pass_arg_as_tensor]
    if config.specialize_float or not are_attributes or not all(are_attributes):
        return
    if _restore_config not in callback_handler.end_callbacks:
        callback_handler.register_end_callback(_restore_config)
    config.specialize_float = _has_changed_config = True
    raise TensorifyScalarRestartAnalysis
