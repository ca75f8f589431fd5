"""Healthy programs, and programs with one fault each, which goes when the test says so."""

import itertools
import sys
import time

import pace
import torch
from torch import nn

WIDTH, BATCH = 4096, 16384


def train(step):
    for number in itertools.count(1):
        pace.step(number, step(number))


def learner(model, is_mixed=False):
    optimizer = torch.optim.AdamW(model.parameters(), 1e-5, fused=True)

    def learn(batch):
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.bfloat16, enabled=is_mixed):
            loss = model(batch).square().mean()
        loss.backward()
        optimizer.step()
        return loss.detach()

    return learn


def perceptron(layers=4, width=WIDTH, rows=BATCH):
    model = nn.Sequential(*(each for _ in range(layers) for each in (nn.Linear(width, width), nn.GELU())))
    return model.to("cuda", torch.bfloat16), torch.randn(rows, width, device="cuda", dtype=torch.bfloat16)


class Rows(torch.utils.data.Dataset):
    def __init__(self, shape, seconds):
        self.row, self.seconds = torch.randn(shape), seconds

    def __len__(self):
        return 10**7

    def __getitem__(self, _):
        return self.row if pace.is_fixed() else self.decode()

    def decode(self):
        end = time.perf_counter() + self.seconds
        while time.perf_counter() < end:
            pass
        return self.row


def healthy():
    model, batch = perceptron()
    learn = learner(model)
    train(lambda _: learn(batch))


def healthy_with_item():
    model, batch = perceptron()
    learn = learner(model)
    train(lambda _: torch.tensor(learn(batch).item()))


def healthy_graphs():
    model, batch = perceptron()
    learn = learner(torch.compile(model, mode="reduce-overhead"))
    train(lambda _: learn(batch))


def healthy_transformer():
    layer = nn.TransformerEncoderLayer(1024, 16, 4096, batch_first=True)
    learn = learner(nn.TransformerEncoder(layer, 4).cuda(), is_mixed=True)
    batch = torch.randn(16, 1024, 1024, device="cuda")
    train(lambda _: learn(batch))


def healthy_convolutions():
    layers = (each for _ in range(6) for each in (nn.Conv2d(256, 256, 3, padding=1), nn.BatchNorm2d(256), nn.ReLU()))
    learn = learner(nn.Sequential(nn.Conv2d(3, 256, 1), *layers).cuda(), is_mixed=True)
    batches = iter(torch.utils.data.DataLoader(Rows((3, 64, 64), 0), 48, num_workers=2, pin_memory=True))
    train(lambda _: learn(next(batches).cuda(non_blocking=True)))


def input_in_workers(workers=2):
    model, batch = perceptron()
    learn = learner(model)
    batches = iter(torch.utils.data.DataLoader(Rows(WIDTH, 0.004), 16, num_workers=workers, pin_memory=True))
    train(lambda _: learn(batch + next(batches).cuda(non_blocking=True).mean()))


def input_in_the_loop():
    input_in_workers(0)


def launch():
    class Pieces(nn.Linear):
        def forward(self, batch):
            return super().forward(batch) * 2 if pace.is_fixed() else self.row_by_row(super().forward(batch))

        def row_by_row(self, batch):
            with torch.no_grad():
                scales = [row.abs().max().clamp(1, 2).sqrt() for row in batch[:500]]
            return batch * torch.stack(scales).mean()

    _, batch = perceptron(0)
    learn = learner(Pieces(WIDTH, WIDTH, device="cuda", dtype=torch.bfloat16))
    train(lambda _: learn(batch))


def sync():
    """The host's work would hide behind the GPU's, if it did not wait for each loss."""

    def log_loss(loss):
        return loss if pace.is_fixed() else loss.item()

    def step(_):
        pace.work(0.005)
        log_loss(loss := learn(batch))
        return loss

    model, batch = perceptron()
    learn = learner(model)
    train(step)


def sync_in_each_layer():
    def check_finite(_module, _inputs, output):
        is_finite = output.isfinite().all()
        assert pace.is_fixed() or is_finite

    model, batch = perceptron(24, 2048, 8192)
    for layer in model:
        layer.register_forward_hook(check_finite)
    learn = learner(model)
    train(lambda _: learn(batch))


def transfer():
    def upload():
        return batch if pace.is_fixed() else on_the_host.cuda()

    model, batch = perceptron()
    learn, on_the_host = learner(model), batch.repeat(2, 1).cpu()
    train(lambda _: learn(upload()[:BATCH]))


def host():
    def score():
        return sum([index * index % 7 for index in range(0 if pace.is_fixed() else 800_000)])

    def step(_):
        score()
        return learn(batch)

    model, batch = perceptron()
    learn = learner(model)
    train(step)


def checkpoint():
    def save_state():
        torch.save(model.state_dict(), "state.pt")

    def step(number):
        if number % pace.ROUND == 0 and not pace.is_fixed():
            save_state()
        return learn(batch)

    model, batch = perceptron()
    learn = learner(model)
    train(step)


def recompile():
    def crop(number):
        return cropped(batch[: BATCH - (0 if pace.is_fixed() else number)])

    torch._dynamo.config.recompile_limit = torch._dynamo.config.accumulated_recompile_limit = 10**4
    model, batch = perceptron()
    learn, cropped = learner(model), torch.compile(lambda rows: rows.tanh() * 2, dynamic=False, backend="aot_eager")
    train(lambda number: learn(crop(number)))


if __name__ == "__main__":
    globals()[sys.argv[1]]()
