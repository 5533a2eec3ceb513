"""Every way in which a loader gets its keys, its samples and its batches."""

import pytest

from support.twins import twins

PROGRAMS = """
## a batch sampler as the sampler
from torch.utils.data import BatchSampler, SequentialSampler, Subset
data = Subset(TensorDataset(torch.rand(20, 5)), range(12))
for (x,) in DataLoader(data, None, sampler=BatchSampler(SequentialSampler(data), 6, True)):
    x.view(<<6|4>>, 5)  # error: reshape-size
## keys that are pairs
class Crops(Dataset):
    def __getitem__(self, key):
        side = key[1] if isinstance(key, tuple) else 2
        return torch.rand(3, side, side)
for x in DataLoader(Crops(), batch_sampler=[[(0, 8), (1, 8)]]):
    nn.Conv2d(<<3|1>>, 2, 5)(x)  # error: conv-input-channels
## keys that are slices, and arrays that become tensors
class Rows(Dataset):
    def __getitem__(self, rows):
        return {"x": np.zeros((12, 5), np.float32)[rows]}
for batch in DataLoader(Rows(), None, sampler=[slice(0, 6), slice(6, 12)]):
    nn.BatchNorm1d(<<5|6>>)(batch["x"])  # error: norm-feature-size
## a stream of whole batches
class Stream(torch.utils.data.IterableDataset):
    def __iter__(self):
        yield np.zeros((4, 3), <<np.float32|np.float64>>)
for x in DataLoader(Stream(), batch_size=None):
    nn.Linear(3, 1)(x)  # error: input-dtype
## all samples at once, through a split
class Table(Dataset):
    def __len__(self):
        return 10
    def __getitems__(self, rows):
        return {"x": torch.rand(10, 6)[rows]}
part, _ = torch.utils.data.random_split(Table(), [8, 2])
for batch in DataLoader(part, 4, collate_fn=lambda batch: batch):
    nn.Linear(<<6|4>>, 1)(batch["x"])  # error: linear-input-size
## all samples at once, collated as usual
class Table(Dataset):
    def __len__(self):
        return 8
    def __getitem__(self, row):
        return "a name"
    def __getitems__(self, rows):
        return [torch.rand(6) for _ in rows]
for x in DataLoader(Table(), 4):
    x.view(<<4|5>>, 6)  # error: reshape-size
## a dataset that can also be iterated
class Both(Dataset):
    def __len__(self):
        return 4
    def __getitem__(self, row):
        return torch.rand(5)
    def __iter__(self):
        yield torch.rand(7)
for x in DataLoader(Both(), 2):
    nn.Linear(<<5|7>>, 1)(x)  # error: linear-input-size
## the sampler's length counts
sampler = torch.utils.data.SequentialSampler(range(<<8|9>>))
for (x,) in DataLoader(TensorDataset(torch.rand(9, 2)), 4, sampler=sampler):
    x.view(4, 2)  # error: reshape-size
## batches from one part of a concatenation
parts = torch.utils.data.ConcatDataset([torch.rand(2, 3), torch.rand(2, 5)])
for x in DataLoader(parts, <<batch_sampler=[[2, 3]]|batch_size=2>>):
    nn.Linear(5, 1)(x)  # error: linear-input-size
## a stream whose first sample is the shortest
class Stream(torch.utils.data.IterableDataset):
    def __iter__(self):
        yield from (torch.rand(1), torch.rand(4))
for x in DataLoader(Stream(), 2, collate_fn=nn.utils.rnn.pad_sequence):
    x.view(<<4|1>>, 2)  # error: reshape-size
## a batch keeps the class of its samples
class Sample(dict):
    def pixels(self):
        return self["x"]
for batch in DataLoader([Sample(x=torch.rand(3)), Sample(x=torch.rand(3))], 2):
    nn.Linear(<<3|2>>, 1)(batch.pixels())  # error: linear-input-size
"""


@pytest.mark.parametrize("source", list(twins(PROGRAMS)))
def test_loader(expect, source):
    expect(source)
