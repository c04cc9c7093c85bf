"""What `import torch` means under `python -m minigrad run`: all of minigrad, and PyTorch's habits.

Importing this claims no other module's name; `install()` does that. It adds names, and replaces
nothing. It also sets one switch for the whole process: from then on tensors are born on "cpu",
share memory with NumPy there, and print their shapes and dtypes as PyTorch's do.
"""

import math

import minigrad
from minigrad import *  # noqa: F403

from ..autograd.function import Context as _Context
from ..core.context import process as _process
from ..ops import generator as _generator
from ..tools.files.public_names import publish as _publish
from . import families, habits, hints, hub, linalg, optimizers, storages, tensorboard, torchscript
from . import internals, transformed, vision  # noqa: F401
from .composites import binding as _binding
from . import profiler as _profiler
from .files import load, save
from .gpu import *  # type: ignore[no-redef]  # noqa: F403
from .habits import *  # type: ignore[assignment]  # noqa: F403
from .hints import *  # noqa: F403
from .layers import nn  # type: ignore[no-redef]
from .modules import absent, install, missing, module
from .sampler import DistributedSampler as _DistributedSampler

_process.as_pytorch = True

__version__ = habits.Version("2.13.0+minigrad")
__getattr__ = missing("torch", globals())
e = math.e
newaxis = None
OutOfMemoryError = minigrad.memory.OutOfMemoryError
get_default_device = minigrad.device

globals().update(_binding.FUNCTIONS, as_strided=storages.as_strided, **linalg.OLDER)
_OF_LAYERS = """avg_pool1d celu conv1d conv2d conv_transpose1d conv_transpose2d cosine_similarity
    layer_norm max_pool1d max_pool2d pairwise_distance pixel_shuffle prelu selu threshold"""
globals().update({name: getattr(minigrad.nn.functional, name) for name in _OF_LAYERS.split()})
_FUNCTIONAL = "Tensor broadcast_tensors cdist einsum meshgrid norm split tensordot unique"
functional = module("functional", F=nn.functional)
vars(functional).update({name: globals()[name] for name in _FUNCTIONAL.split()})

optim = module("optim", minigrad.optim, optimizers, parts="adam adamw lbfgs optimizer rmsprop sgd")
vars(optim.optimizer).update(required=object())  # the default of a setting that has none
optim.lr_scheduler._LRScheduler = optim.lr_scheduler.LRScheduler

_data = module("utils.data", minigrad.utils.data, parts="dataloader dataset sampler")
_data.DistributedSampler = _DistributedSampler
_data.distributed = module("utils.data.distributed", DistributedSampler=_DistributedSampler)
_data._utils = module("utils.data._utils", minigrad.utils.data, parts="collate")
utils = module("utils", minigrad.utils, data=_data)
utils.model_zoo = module("utils.model_zoo", load_url=hub.load_state_dict_from_url)
vars(hub)["__getattr__"] = missing("torch.hub", vars(hub))
utils.hooks = module("utils.hooks", RemovableHandle=minigrad.types.Handle)
utils.tensorboard = module("utils.tensorboard", tensorboard, parts="writer")

autograd = module("autograd", minigrad.autograd, parts="function", Variable=habits.Variable)
autograd.set_detect_anomaly = habits.set_detect_anomaly
for _name in "enable_grad", "inference_mode", "no_grad", "set_grad_enabled":
    setattr(autograd, _name, getattr(minigrad, _name))
autograd.variable = module("autograd.variable", Variable=habits.Variable)
vars(autograd.function).update(FunctionCtx=_Context, once_differentiable=habits.once_differentiable)
profiler = module("profiler", _profiler)
autograd.profiler = module(
    "autograd.profiler",
    profile=_profiler.autograd_profile,
    record_function=profiler.record_function,
)
jit = module("jit", torchscript)
func = module("func", minigrad.func)

_parts = """bernoulli beta categorical dirichlet distribution exponential gamma independent kl
    laplace log_normal mixture_same_family multinomial multivariate_normal normal
    one_hot_categorical poisson transformed_distribution transforms uniform"""
distributions = module("distributions", minigrad.distributions, families, transformed, parts=_parts)
poisson = families.poisson
default_generator = _generator.default_generator
random = module("random", _generator, fork_rng=_generator.fork_rng)
special = module("special", expit=minigrad.sigmoid, gammaln=_binding.FUNCTIONS["lgamma"])
_SPECIAL = "erf exp2 expm1 log1p log_softmax logit logsumexp softmax xlogy"
vars(special).update({name: globals()[name] for name in _SPECIAL.split()})
testing = module("testing", assert_close=habits.assert_close)
vars(linalg)["__getattr__"] = missing("torch.linalg", vars(linalg))

onnx = absent("onnx", is_in_onnx_export=hints.no)
multiprocessing = absent(
    "multiprocessing", cpu_count=hints.get_num_threads, set_sharing_strategy=hints.accept
)
_backends = dict.fromkeys(["is_gloo_available", "is_mpi_available", "is_nccl_available"], hints.no)
distributed = absent(
    "distributed",
    is_available=hints.no,
    is_initialized=hints.no,
    get_rank=lambda group=None: 0,
    get_world_size=lambda group=None: 1,
    **_backends,
)

_publish(jit.__name__, ["ScriptModule", "save"])
_publish(__name__, [name for name, f in _binding.FUNCTIONS.items() if name == f.__name__])
