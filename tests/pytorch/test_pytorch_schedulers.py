"""Learning-rate schedules: alone, combined, edited by hand, and resumed."""

# ruff: noqa: E501

import pytest

torch = pytest.importorskip("torch")

from side_by_side import agree, both_refuse, table  # noqa: E402

import minigrad  # noqa: E402

SCHEDULES = [
    "L.LambdaLR(o, lambda epoch: 1 / (1 + epoch))",
    "L.LambdaLR(o, [lambda epoch: 1 / (1 + epoch), lambda epoch: 0.9**epoch])",
    "L.StepLR(o, 3, last_epoch=-1)",
    "L.StepLR(o, 1, gamma=0.7)",
    "L.MultiStepLR(o, [5, 0, 2, 5], 0.5)",
    "L.ExponentialLR(o, 0.8)",
    "L.LinearLR(o)",
    "L.LinearLR(o, 1.0, 0.0, 8)",
    "L.CosineAnnealingLR(o, 20)",
    "L.CosineAnnealingLR(o, 3, eta_min=0.01)",
    "L.CosineAnnealingWarmRestarts(o, 4)",
    "L.CosineAnnealingWarmRestarts(o, 2, 2, 0.01)",
    "L.OneCycleLR(o, 1.0, 14)",
    "L.OneCycleLR(o, 1.0, 14, anneal_strategy='linear', last_epoch=-1)",
    "L.OneCycleLR(o, 2, epochs=2, steps_per_epoch=8, div_factor=10, final_div_factor=100)",
    "L.OneCycleLR(o, 1.0, 15, pct_start=0.5, cycle_momentum=False)",
    "L.SequentialLR(o, [L.LinearLR(o, 0.1, total_iters=3), L.CosineAnnealingLR(o, 9)], [3])",
    "L.SequentialLR(o, [L.ExponentialLR(o, 0.9), L.StepLR(o, 2), L.LinearLR(o)], [2, 8])",
    "L.SequentialLR(o, [L.LambdaLR(o, lambda e: e / 4), L.CosineAnnealingWarmRestarts(o, 3)], [4])",
    "L.SequentialLR(o, [L.LinearLR(o), L.ExponentialLR(o, 0.5)], [0])",
    "L.MultiplicativeLR(o, lambda epoch: 1 - epoch / 30)",
    "L.ConstantLR(o, 0.5, 6)",
    "L.PolynomialLR(o, 9, 2.0)",
    "L.OneCycleLR(o, [1.0, 2.0], 16, base_momentum=0.5, max_momentum=[0.9, 0.8], three_phase=True)",
    "L.ChainedScheduler([L.LinearLR(o), L.StepLR(o, 4)])",
    "L.SequentialLR(o, [L.ChainedScheduler([L.ConstantLR(o), L.StepLR(o, 2)]), L.StepLR(o, 3)], [7])",
]

SETUP = """
L, seen = T.optim.lr_scheduler, []
o = T.optim.{optimizer}([dict(params=[x]), dict(params=[v], lr=0.5)], lr=0.1)
def advance(count, *schedulers):
    for _ in range(count):
        o.step()
        for each in schedulers:
            each.step()
            seen.append([getattr(each, "last_epoch", 0), [float(lr) for lr in each.get_last_lr()]])
        for group in o.param_groups:
            seen.append([float(group["lr"]), float(group.get("betas", [group.get("momentum")])[0])])
"""


def rates_agree(program, optimizer="SGD"):
    agree(f"{SETUP.format(optimizer=optimizer)}{program}\nseen", rtol=1e-9, atol=1e-15)


@table(SCHEDULES)
@pytest.mark.parametrize("optimizer", ["SGD", "Adam"])
def test_a_schedule(program, optimizer):
    rates_agree(f"a = {program}; seen += a.get_last_lr()[:1]; advance(14, a)", optimizer)


@table(SCHEDULES)
def test_a_rate_set_by_hand(program):
    rates_agree(f"a = {program}; advance(3, a); o.param_groups[0]['lr'] = 0.7; advance(9, a)")


@table(SCHEDULES)
def test_two_schedules_combine(program):
    rates_agree(f"advance(12, {program}, L.ExponentialLR(o, 0.9))")


SINGLE = [each for each in SCHEDULES if "Sequential" not in each and "Chained" not in each]


@table(SINGLE)
def test_jumping_to_an_epoch(program):
    rates_agree(f"a = {program}; a.step(7); advance(2, a); a.step(1); advance(2, a)")


@table([
    "a = L.CosineAnnealingWarmRestarts(o, 2, 2)\n"
    "for i in range(30): a.step(i / 4); seen += a.get_last_lr()",
    "class Mine(L._LRScheduler):\n"
    "  def get_lr(self): return [b * self.last_epoch + self._step_count for b in self.base_lrs]\n"
    "advance(4, Mine(o))",
    "advance(5, L.StepLR(o, 2, gamma=0.0))",
    "a = L.StepLR(o, 1); advance(400, a)",
    "a = L.StepLR(o, 2); o.add_param_group(dict(params=[y])); advance(4, a)",
    "a = L.ReduceLROnPlateau(o, patience=0); o.add_param_group(dict(params=[y]))\n"
    "a.step(1); a.step(1); seen += a.get_last_lr()",
])  # fmt: skip
def test_habits(program):
    rates_agree(program)


@table("""
    patience=1
    'max', 0.5, 0
    patience=0, cooldown=2
    patience=0, threshold=0.2, min_lr=0.02
    'max', patience=1, threshold=0.3
    'min', 0.5, 0, 0.6, 'abs', 1, [0.01, 0.2], 1e-3
""")
def test_plateau(program):
    rates_agree(
        f"a = L.ReduceLROnPlateau(o, {program})\n"
        "for loss in [5, 4.5, 4.5, 6, nan, 3, 3, 3, 7, -1, -1, -1.1, 9, 9, 9, 9]:\n"
        "  a.step(T.tensor(float(loss)))\n"
        "  seen.append([a.get_last_lr(), a.best, a.num_bad_epochs, a.last_epoch])"
    )


@table("""
    L.StepLR(x, 1)
    L.ChainedScheduler([])
    L.ConstantLR(o, 2.0)
    L.ReduceLROnPlateau(o, min_lr=[0.1])
    L.LambdaLR(o, [abs])
    L.LinearLR(o, 0)
    L.CosineAnnealingWarmRestarts(o, 0)
    L.CosineAnnealingWarmRestarts(o, 2).step(-1)
    L.OneCycleLR(o, 1.0)
    L.OneCycleLR(o, 1.0, 9, pct_start=1.5)
    L.OneCycleLR(o, 1.0, 9, anneal_strategy="step")
    L.OneCycleLR(T.optim.Optimizer([x], dict(lr=1)), 1.0, 9)
    advance(10, L.OneCycleLR(o, 1.0, 9))
    L.SequentialLR(o, [L.StepLR(o, 1)], [2])
    L.SequentialLR(o, [L.StepLR(T.optim.SGD([y]), 1)], [])
    L.SequentialLR(o, [L.StepLR(o, 1), L.ReduceLROnPlateau(o)], [2])
    L.ReduceLROnPlateau(o, "least")
    L.ReduceLROnPlateau(o, factor=1.0)
    L.ReduceLROnPlateau(o).step()
""")
def test_refused(program):
    both_refuse(SETUP.format(optimizer="SGD") + program)


@table(SCHEDULES)
@pytest.mark.parametrize(
    "resume",
    [
        "a = build(); o.load_state_dict(saved[0]); a.load_state_dict(saved[1])",
        "a = build(); a.load_state_dict(saved[1]); o.load_state_dict(saved[0])",
        "o.load_state_dict(saved[0]); a = build(); a.load_state_dict(saved[1])",
        "o.load_state_dict(saved[0]); a = build()",
        "a = build(); a.load_state_dict(saved[1])",
    ],
)
def test_resuming_in_any_order(program, resume):
    rates_agree(
        f"build = lambda: {program}\n"
        "fresh, a = copy.deepcopy(o), build(); advance(5, a)\n"
        "saved, o = copy.deepcopy([o.state_dict(), a.state_dict()]), fresh\n"
        f"{resume}; seen += map(float, a.get_last_lr()); advance(6, a)"
    )


@table([each for each in SINGLE if "last_epoch" not in each])
def test_resuming_by_last_epoch(program):
    again = f"{program[:-1]}, last_epoch=4)"
    rates_agree(f"advance(5, {program}); a = {again}; seen += a.get_last_lr(); advance(6, a)")


@table([each for each in SCHEDULES if "lambda" not in each])
def test_a_pickled_scheduler_goes_on(program):
    again = "a = pickle.loads(pickle.dumps(a)); o = a.optimizer"
    rates_agree(f"a = {program}; advance(3, a); {again}; advance(9, a)")


@table("""
    a = L.StepLR(o, 2); advance(3, a); a.gamma, a.step_size = 0.5, 3
    a = L.MultiStepLR(o, np.array([2, 5])); advance(3, a); a.milestones[7] += 2; a.gamma = 0.5
    a = L.ExponentialLR(o, 0.9); advance(3, a); a.gamma = 0.5
    a = L.LinearLR(o); advance(3, a); a.total_iters, a.end_factor = 8, 0.7
    a = L.CosineAnnealingLR(o, 4); advance(3, a); a.T_max, a.eta_min = 9, 0.01
    a = L.CosineAnnealingLR(o, 4); advance(3, a); a.last_epoch = 0
    a = L.CosineAnnealingWarmRestarts(o, 2); advance(3, a); a.T_mult = 2; a.base_lrs[0] = 3.0
    a = L.LambdaLR(o, abs); advance(3, a); a.lr_lambdas[1] = lambda epoch: 0.5
    a = L.CosineAnnealingLR(o, 4); a.load_state_dict(L.CosineAnnealingLR(o, 12).state_dict())
    Warm = type("Warm", (), dict(__call__=lambda f, n: n / f.n)); f, g = Warm(), Warm(); f.n, g.n = 3, 7; a = L.LambdaLR(o, f); a.load_state_dict(L.LambdaLR(o, g).state_dict())
""")
def test_a_changed_setting(program):
    rates_agree(f"{program}; advance(8, a)")


def test_schedules_made_of_others_nest():
    def rates(program):
        o = minigrad.optim.SGD([minigrad.zeros(1, requires_grad=True)], 1.0)
        a = eval(program, {**vars(minigrad.optim.lr_scheduler), "o": o})
        return [a.step() or a.get_last_lr()[0] for _ in range(7)]

    chain = "ChainedScheduler([ConstantLR(o, 0.5, 2), ExponentialLR(o, 0.5)])"
    inner = f"SequentialLR(o, [StepLR(o, 1, 3.0), {chain}], [2])"
    nested = f"SequentialLR(o, [StepLR(o, 1, 2.0), {inner}], [2])"
    assert rates(nested) == [2, 1, 3, 0.5, 0.25, 0.25, 0.125]


@table([*SCHEDULES, "L.ReduceLROnPlateau(o, patience=2)"])
@pytest.mark.parametrize("source", [minigrad, torch])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_schedule_continues_from_a_file(program, source, tmp_path):
    def start(lib):
        groups = [{"params": [lib.zeros(1, requires_grad=True)], "lr": lr} for lr in (0.1, 0.5)]
        o = lib.optim.Adam(groups)
        return o, eval(program, {"L": lib.optim.lr_scheduler, "o": o})

    def advance(scheduler):
        for _ in range(5):
            scheduler.step(*[1.0] * ("Plateau" in program))
            yield from scheduler.get_last_lr()

    old, new = start(source), start(minigrad)
    list(advance(old[1]))
    source.save([each.state_dict() for each in old], tmp_path / "run")
    for each, state in zip(new, minigrad.load(tmp_path / "run")):
        each.load_state_dict(state)
    assert list(advance(new[1])) == pytest.approx(list(advance(old[1])), rel=1e-9, abs=1e-15)


def test_resuming_by_last_epoch_needs_the_optimizers_state():
    optimizer = minigrad.optim.SGD([minigrad.zeros(1, requires_grad=True)])
    with pytest.raises(KeyError, match="load the optimizer's saved state first"):
        minigrad.optim.lr_scheduler.LambdaLR(optimizer, abs, last_epoch=3)
