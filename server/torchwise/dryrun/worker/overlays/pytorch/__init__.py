"""The parts of torch around its tensors and layers: data, optimizers, checkpoints and GPUs."""
