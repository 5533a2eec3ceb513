"""peft really adds its adapters. Their weights are not read."""

from __future__ import annotations

from torch import nn

from .. import api
from ..api import Call, Unfollowed, call_really
from . import transformers

peft = api.Library("peft", environment=transformers.OFFLINE)
peft.reads("TaskType.*")
peft.refuses("TaskType")  # so that its members are looked up
peft.calls("LoraConfig IA3Config PrefixTuningConfig PromptEncoderConfig")
peft.objects("PeftConfig")

peft.modules.replaces("forward")(transformers.forward)
models = peft.objects("PeftModel")
models.calls("get_base_model")
models.reads("peft_config active_peft_config")
models.ignores("print_trainable_parameters get_nb_trainable_parameters generate push_to_hub")
models.replaces("save_pretrained")(transformers.save)


@peft.replaces("get_peft_model")
def _add_adapters(call: Call) -> object:
    model, config = call.get(0, "model"), call.get(1, "peft_config")
    try:
        # The other ways to initialise read the weights or a file.
        start = getattr(api.real(config), "init_lora_weights", True)
        if not isinstance(model, nn.Module) or start not in (True, False, "gaussian"):
            raise Unfollowed
        return call_really(call)
    except Unfollowed as reason:
        if isinstance(model, nn.Module):
            api.lose_track_of(model, reason)
        raise


@peft.replaces("prepare_model_for_kbit_training")
def _prepare(call: Call) -> object:
    """It freezes and casts the weights, and changes no size."""
    api.unknown_values.escape(call.get(0, "model"))
    return call.get(0, "model")
