import timm
import torch
from safetensors.torch import save_file

from morphogen import weights


def test_a_network_whose_original_file_needs_its_own_loader(tmp_path, monkeypatch):
    name = "vit_tiny_patch16_224.augreg_in21k_ft_in1k"
    assert timm.models.get_pretrained_cfg(name).custom_load
    stored = timm.create_model(name, depth=1).state_dict()
    save_file(stored, tmp_path / f"{name}.safetensors")
    monkeypatch.setenv("MORPHOGEN_WEIGHTS", str(tmp_path))
    network = weights.network(name, depth=1, features_only=True, out_indices=(-1,))
    assert torch.equal(network.model.cls_token, stored["cls_token"])
