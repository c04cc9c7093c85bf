"""What `import torch` means under `python -m minigrad run`: all of minigrad, and PyTorch's habits.

Importing this claims no other module's name; `install()` does that. It adds names, and replaces
nothing. It also sets one switch for the whole process: from then on tensors are born on "cpu",
share memory with NumPy there, and print their shapes and dtypes as PyTorch's do.
"""

import minigrad
from minigrad import *  # noqa: F403

from ..core.context import process as _process
from ..ops import generator as _generator
from ..tools.files.public_names import publish as _publish
from . import habits, hints, lazy, linalg, tensorboard, vision
from . import hub
from .files import load, save
from .habits import *  # type: ignore[assignment]  # noqa: F403
from .hints import *  # type: ignore[no-redef]  # noqa: F403
from .modules import absent, install, missing, module

_process.as_pytorch = True

__version__ = "2.13.0+minigrad"
__getattr__ = missing("torch", globals())
concat = concatenate = minigrad.cat
multiply, divide, subtract = minigrad.mul, minigrad.div, minigrad.sub
get_default_device = minigrad.device

nn = module("nn", minigrad.nn, lazy, parts="parameter", parallel=absent("nn.parallel"))
nn.functional.softmax, nn.functional.log_softmax = habits.softmax, habits.log_softmax
optim = module("optim", minigrad.optim)
optim.lr_scheduler._LRScheduler = optim.lr_scheduler.LRScheduler
module("optim.optimizer", Optimizer=optim.Optimizer)
_data = module("utils.data", minigrad.utils.data, parts="dataloader dataset sampler")
_data.distributed = absent("utils.data.distributed")
utils = module("utils", minigrad.utils, data=_data)
utils.tensorboard = module("utils.tensorboard", tensorboard)
utils.model_zoo = module("utils.model_zoo", load_url=hub.load_state_dict_from_url)
vars(hub)["__getattr__"] = missing("torch.hub", vars(hub))
autograd = module("autograd", minigrad.autograd, Variable=habits.variable)
func = module("func", minigrad.func)
_parts = "categorical multinomial normal"
distributions = module("distributions", minigrad.distributions, parts=_parts)
default_generator = _generator.default_generator
random = module("random", _generator, fork_rng=_generator.fork_rng)
testing = module("testing", assert_close=habits.assert_close)
vars(linalg)["__getattr__"] = missing("torch.linalg", vars(linalg))
det, inverse = linalg.det, linalg.inv
onnx, multiprocessing = absent("onnx"), absent("multiprocessing")
distributed = absent("distributed", is_available=hints.no, is_initialized=hints.no)

_publish(nn.__name__, lazy.__all__)
_publish(nn.functional.__name__, ["softmax", "log_softmax"])
