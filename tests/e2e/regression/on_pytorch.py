import torch
from problem import RATE, SAVED, rows, train
from torch import distributed

distributed.init_process_group()
rank, size = distributed.get_rank(), distributed.get_world_size()
layer = torch.nn.Linear(8, 1, bias=False)
layer.weight.data[0] = torch.tensor(SAVED["weights"])
model = torch.nn.parallel.DistributedDataParallel(layer)
optimizer = torch.optim.SGD(model.parameters(), RATE)


def take_step(step):
    x, y = map(torch.from_numpy, rows(step, rank, size))
    optimizer.zero_grad()
    (loss := ((model(x)[:, 0] - y) ** 2).mean()).backward()
    optimizer.step()
    distributed.all_reduce(loss := loss.detach())
    return loss / size


train(rank, take_step, lambda: layer.weight[0])
distributed.destroy_process_group()
