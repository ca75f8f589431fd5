"""PyTorch's usual ways to train. The model is small, so that whatever slows a launch shows in the step."""

import contextlib
import itertools
import statistics
import sys
import time
from pathlib import Path

import pace
import torch

ROWS = torch.randn(4096, 256)


def network():
    return torch.nn.Sequential(*(layer for _ in range(8) for layer in (torch.nn.Linear(256, 256), torch.nn.GELU())))


def steps(model, batches=None, is_mixed=False):
    optimizer, scaler = torch.optim.AdamW(model.parameters(), 1e-4), torch.amp.GradScaler(enabled=is_mixed)
    for batch in batches or itertools.repeat(ROWS[:64].cuda()):
        batch = batch.cuda(non_blocking=True)
        optimizer.zero_grad()
        with torch.autocast("cuda", enabled=is_mixed):
            loss = torch.nn.functional.mse_loss(model(batch), batch)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        yield loss


def train(losses):
    for number, loss in enumerate(losses, 1):
        pace.step(number, loss)


def pinned_batches():
    loader = torch.utils.data.DataLoader(ROWS.repeat(8, 1), 64, num_workers=2, pin_memory=True)
    while True:
        yield from loader


def plain():
    train(steps(network().cuda()))


def amp():
    train(steps(network().cuda(), is_mixed=True))


def loader():
    train(steps(network().cuda(), pinned_batches()))


def ddp(batches=None):
    torch.distributed.init_process_group("nccl")
    try:
        train(steps(torch.nn.parallel.DistributedDataParallel(network().cuda()), batches))
    finally:
        torch.distributed.destroy_process_group()


def ddp_and_loader():
    """Threads of both call CUDA at any time."""
    ddp(pinned_batches())


def compiled():
    train(steps(torch.compile(network().cuda())))


def graphs():
    train(steps(torch.compile(network().cuda(), mode="reduce-overhead")))


def own_graph():
    """The whole step is one graph, so Python sees no optimizer."""
    model, batch = network().cuda(), ROWS[:64].cuda()
    optimizer, graph = torch.optim.AdamW(model.parameters(), 1e-4, capturable=True), torch.cuda.CUDAGraph()
    for context in torch.cuda.stream(torch.cuda.Stream()), torch.cuda.graph(graph):
        torch.cuda.synchronize()
        optimizer.zero_grad()
        with context:
            loss = torch.nn.functional.mse_loss(model(batch), batch)
            loss.backward()
            optimizer.step()
            loss = loss.detach()
    train(graph.replay() or loss for _ in itertools.count())


def own_profiler():
    def profiling(losses):
        for loss in losses:
            yield loss
            if Path("profile").exists():
                Path("profile").unlink()
                with torch.profiler.profile() as profile:
                    next(losses).item()
                print("own kernels:", any(event.device_type.name == "CUDA" for event in profile.events()), flush=True)

    train(profiling(steps(network().cuda())))


def huggingface():
    import transformers

    class Pace(transformers.TrainerCallback):
        def on_optimizer_step(self, args, state, control, model, **_):
            assert model.device.type == "cuda"
            pace.step(state.global_step + 1, model.lm_head.weight[0, 0])

    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=2, n_embd=64, n_head=2, vocab_size=64))
    rows = [{"input_ids": row, "labels": row} for row in torch.randint(64, (4096, 32))]
    arguments = transformers.TrainingArguments("out", max_steps=10**6, save_steps=10**5, bf16=True, report_to=[])
    transformers.Trainer(model, arguments, train_dataset=rows, callbacks=[Pace()]).train()


def lightning():
    import lightning

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.network = network()

        def training_step(self, batch, _):
            assert batch.is_cuda
            pace.step(self.global_step + 1, loss := torch.nn.functional.mse_loss(self.network(batch), batch))
            return loss

        def configure_optimizers(self):
            return torch.optim.AdamW(self.parameters(), 1e-4)

    trainer = lightning.Trainer(max_epochs=1000, precision="bf16-mixed")
    trainer.fit(Model(), torch.utils.data.DataLoader(ROWS.repeat(8, 1), 8, shuffle=True))


def sampled():
    """Turn and turn about with the chart's sampler held still."""

    def seconds(context):
        with context:
            began = time.perf_counter()
            [*itertools.islice(losses, 100)][-1].item()
            return time.perf_counter() - began

    losses, held = steps(network().cuda()), sys.modules["_tf_distributed.sampler"].awake
    seconds(held)
    pace.wait_for_the_test()
    ratios = [seconds(contextlib.nullcontext()) / seconds(held) for _ in range(30)]
    error = statistics.stdev(ratios) / len(ratios) ** 0.5
    Path("cost").write_text(f"{statistics.mean(ratios):.3f} x, ± {error:.3f}, of {seconds(held) * 10:.1f} ms")


if __name__ == "__main__":
    globals()[sys.argv[1]]()
