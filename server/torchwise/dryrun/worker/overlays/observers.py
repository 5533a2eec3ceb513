"""Libraries that log, draw or score what they are given, and leave it as it is."""

from ..core import registry

registry.pure |= registry.words(
    """print logging matplotlib wandb tensorboardX torch.utils.tensorboard sklearn seaborn pandas
    torchsummary torchinfo thop json csv warnings time datetime pprint torchvision.utils mlflow
    swanlab loguru visdom torchmetrics scipy cv2 PIL os shutil pickle yaml numpy"""
)
