"""Output that Windows' pseudo-console has wrapped and repainted."""

import pytest

from support.conpty import through_conpty
from torchwise.explain import Scanner, explain_failures

FOLDER = "C:\\Users\\li\\Documents\\courses\\deep learning\\second term\\assignment 3\\src"
LOG = """\
epoch 1 of 10

C:\\conda\\envs\\dl\\Lib\\site-packages\\torch\\nn\\modules\\loss.py:616: UserWarning: Using a \
target size (torch.Size([1600])) that is different to the input size (torch.Size([1600, 1])). This \
will likely lead to incorrect results due to broadcasting. Please ensure they have the same size.
  return F.mse_loss(input, target, reduction=self.reduction)

Traceback (most recent call last):
  File "{folder}\\train.py", line 4000, in <module>
    logits = network(batch_of_images_after_augmentation, attention_mask=mask, return_features=False)
  File "{folder}\\net.py", line 1177, in forward
    return self.head(x)
           ^^^^^^^^^^^^
RuntimeError: mat1 and mat2 shapes cannot be multiplied (128000x25600 and 400x1000)
"""


def explained(text, size):
    scanner = Scanner()
    found = [each for at in range(0, len(text), size) for each in scanner.feed(text[at:][:size])]
    return explain_failures(found + scanner.flush(), language="en")


@pytest.mark.parametrize(
    ("folder", "row"),
    [(FOLDER, None), (FOLDER, 1), (FOLDER, 18), (FOLDER + "\\深度学习的第三次作业" * 4, None)],
)
def test_every_width_gives_the_same_explanation(folder, row):
    log = LOG.format(folder=folder)
    expected = explained(log, len(log))
    assert [each.code for each in expected.explanations] == ["linear-input-size", "loss-broadcast"]
    for width in range(70, 161):
        sent = through_conpty(log, width, row=row)
        assert explained(sent, size=width % 7 * 40 + 1) == expected, width


def test_a_move_to_another_row_or_column_is_no_wrap():
    text = "done\x1b[5;1HRuntimeError: CUDA\x1b[1Cout of memory.\r\n\x1b[9;30Hnext\r\n"
    (told,) = explained(text, len(text)).explanations
    assert told.message.startswith("RuntimeError: CUDA out of memory.")
