"""Findings on gradients: the layers that get none, next to none, or one that is not finite."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence

from .costs import short
from .record import Record, Step, Vertex
from .wording import Finding, counted, listed

VANISHING = (
    1e-3  # of the largest layer's gradient. Healthy networks stay within about a hundredfold
)
RECURRENT = 5  # uses of one weight in a step
FADED = 1e-2  # of the gradient at its last use
NOTABLE = 1.5  # an operation that changes a gradient's size by less is not worth naming


def by_layer(record: Record) -> dict[str, list[float | None]]:
    """The norm of each layer's whole gradient at each step, or None where it got none."""
    layers: dict[str, list[float | None]] = {}
    for weight in record.weights.values():
        layers[weight.layer] = [None] * len(record.steps)
    for i, step in enumerate(record.steps):
        for name, norm in step.gradients.items():
            norms = layers[record.weights[name].layer]
            norms[i] = math.hypot(norms[i] or 0, norm)
    return layers


def findings(record: Record) -> list[Finding]:
    layers = {
        layer: [norm for norm in norms if norm is not None]
        for layer, norms in by_layer(record).items()
    }
    if not (layers and record.steps):
        return []
    typical = {}
    for layer, norms in layers.items():
        finite = [norm for norm in norms if 0 < norm < math.inf]
        if finite:
            typical[layer] = statistics.median(finite)
    unreached = [layer for layer, norms in layers.items() if not norms]
    zero = [layer for layer, norms in layers.items() if norms and norms[-1] == 0]
    last = {name: norm for step in record.steps for name, norm in step.gradients.items()}
    zero += [x for x, norm in last.items() if norm == 0 and record.weights[x].layer not in zero]
    found = [*_not_finite(record), *_none(record, unreached), *_zero(record, zero)]
    found += _uneven(record, typical) or _fading(record)
    return found or [_even(typical)]


def _quoted(layers: Sequence[str]) -> str:
    return listed([f"`{layer}`" for layer in layers])


def _where(vertex: Vertex) -> str:
    return f"{vertex.name} at {short(vertex.line)}" if vertex.line else vertex.name


def _inputs(vertex: Vertex) -> list[int]:
    return [source for _, source in vertex.inputs if isinstance(source, int)]


def _leaves_of(record: Record, layer: str) -> set[int]:
    names = {name for name, weight in record.weights.items() if weight.layer == layer}
    return {i for i, x in enumerate(record.vertices) if x.kind == "leaf" and x.label in names}


def _norms(step: Step) -> dict[int, float]:
    return {visit.vertex: visit.gradient.norm for visit in step.visits if visit.gradient}


def _not_finite(record: Record) -> list[Finding]:
    for number, step in enumerate(record.steps, 1):
        names = [name for name, norm in step.gradients.items() if not math.isfinite(norm)]
        if names:
            layers = [*dict.fromkeys(record.weights[name].layer for name in names)]
            headline = f"In step {number}, the gradient of {_quoted(layers)} is not finite."
            detail = "`autograd.detect_anomaly()` names the operation that made it so."
            return [Finding("gradients", True, headline, detail, layers[0])]
    return []


def _none(record: Record, layers: list[str]) -> list[Finding]:
    """One finding for the frozen layers, and one for the others."""
    trained = {weight.layer for weight in record.weights.values() if not weight.is_frozen}
    cut_off = [layer for layer in layers if layer in trained]
    frozen = [layer for layer in layers if layer not in trained]
    found = []
    if cut_off:
        headline = f"No gradient reaches {_quoted(cut_off)}."
        reasons = defaultdict(list)
        for layer in cut_off[:20]:  # each takes a pass over the graph
            reasons[_why_cut_off(record, layer)].append(layer)
        detail = " ".join(f"For {_quoted(names)}, {why}." for why, names in reasons.items())
        found.append(Finding("gradients", True, headline, detail, cut_off[0]))
    if frozen:
        headline = f"No gradient is wanted for {_quoted(frozen)}."
        detail = "Their parameters are frozen, with `requires_grad=False`."
        found.append(Finding("gradients", False, headline, detail, frozen[0]))
    return found


def _why_cut_off(record: Record, layer: str) -> str:
    """Follow what the layer computed, as far as the graph goes."""
    leaves = _leaves_of(record, layer)
    if not leaves:
        is_known = record.steps[0].is_whole
        return "there was no call outside `no_grad`" if is_known else "the graph was not recorded"
    after = {min(leaves)}
    for i, vertex in enumerate(record.vertices):
        if not after.isdisjoint(_inputs(vertex)):
            after.add(i)
    blocks = {record.vertices[i].block: i for i in after if record.vertices[i].block}
    for vertex in record.vertices:
        for data in map(record.vertices.__getitem__, _inputs(vertex)):
            if data.kind == "data" and data.block in blocks:
                end = _where(record.vertices[blocks[data.block]])
                return f"the result of {end} is detached from its history before {_where(vertex)}"
    step = next((step for step in record.steps if min(leaves) in step.vertices), None)
    last = max(i for i in after if step is None or i in step.vertices)
    return f"the graph ends after {_where(record.vertices[last])}, and does not lead to the loss"


def _zero(record: Record, names: list[str]) -> list[Finding]:
    """`names` are those of layers, or of single weights."""
    if not names:
        return []
    headline = f"The gradient of {_quoted(names)} is exactly zero."
    layer = record.weights[names[0]].layer if names[0] in record.weights else names[0]
    return [Finding("gradients", True, headline, _where_it_stops(record), layer)]


def _where_it_stops(record: Record) -> str:
    for step in reversed(record.steps):
        norms = _norms(step)
        for index, norm in norms.items():
            vertex = record.vertices[index]
            starved = [record.vertices[i] for i in _inputs(vertex) if norm and norms.get(i) == 0]
            given = next((x.value for x in starved if x.kind == "operation"), None)
            if given:
                return (
                    f"It stops at {_where(vertex)}, which gets a gradient and passes on zeros. "
                    f"Its input there ranges from {given.low:.3g} to {given.high:.3g}."
                )
    return "That is in the last step that reached there."


def _fading(record: Record) -> list[Finding]:
    """A recurrent layer's gradient is a sum over time, which hides how little the start adds."""
    norms = _norms(record.steps[0])
    uses = defaultdict(list)  # of each leaf, the latest first
    for index in norms:
        for source in _inputs(record.vertices[index]):
            if record.vertices[source].kind == "leaf":
                uses[source].append(index)
    for leaf, users in uses.items():
        name = record.vertices[leaf].label
        late, early = norms[users[0]], norms[users[-1]]
        if len(users) >= RECURRENT and name in record.weights and early < FADED * late:
            layer = record.weights[name].layer
            headline = f"Gradients vanish through time in `{layer}`."
            detail = (
                f"Of the {len(users)} uses of {_where(record.vertices[users[0]])}, the last gets "
                f"a gradient with a norm of {late:.2g}, and the first of {early:.2g}."
            )
            return [Finding("gradients", True, headline, detail, layer)]
    return []


def _uneven(record: Record, typical: dict[str, float]) -> list[Finding]:
    if not typical:
        return []
    least = min(typical, key=typical.__getitem__)
    most = max(typical, key=typical.__getitem__)
    starved = [layer for layer, norm in typical.items() if norm < VANISHING * typical[most]]
    if not starved:
        return []
    reached = [record.weights[name].layer for step in record.steps for name in step.gradients]
    sizes = (
        f"The gradient of `{least}` has a norm of {typical[least]:.2g}, "
        f"and that of `{most}` {typical[most]:.2g}."
    )
    detail = sizes + _on_the_way(record, least, most)
    if reached.index(least) < reached.index(most):
        headline = f"Gradients explode on their way back to `{most}`."
        return [Finding("gradients", True, headline, detail, most)]
    headline = f"Gradients vanish in {_quoted(starved)}."
    return [Finding("gradients", True, headline, detail, least)]


def _on_the_way(record: Record, *layers: str) -> str:
    """By how much each kind of operation between two layers multiplies the gradient's norm."""
    norms = _norms(record.steps[0])
    ends = [min(_leaves_of(record, layer), default=0) for layer in layers]
    users = Counter(source for i in norms for source in _inputs(record.vertices[i]))
    factors = defaultdict(list)
    lines = defaultdict(list)
    for i, norm in norms.items():
        vertex = record.vertices[i]
        for source in _inputs(vertex):
            is_on_the_way = record.vertices[source].kind == "operation" and users[source] == 1
            factor = norms.get(source, 0) / (norm or math.inf)
            if is_on_the_way and min(ends) < source < max(ends) and 0 < factor < math.inf:
                factors[vertex.name].append(factor)
                lines[vertex.name].append(short(vertex.line))
    strength = {name: abs(sum(map(math.log, each))) for name, each in factors.items()}
    names = sorted(strength, key=strength.__getitem__, reverse=True)
    parts = [
        f"by {statistics.geometric_mean(factors[name]):.2g} at each {name} "
        f"({counted(len(factors[name]), 'time')}, at {statistics.mode(lines[name])})"
        for name in names[:2]
        if strength[name] > math.log(NOTABLE)
    ]
    return f" Between them, backward multiplies it {listed(parts)}." if parts else ""


def _even(typical: dict[str, float]) -> Finding:
    least = min(typical, key=typical.__getitem__)
    most = max(typical, key=typical.__getitem__)
    detail = f"That of `{most}` has a norm of {typical[most]:.2g}."
    if least != most:
        detail = (
            f"Their median norms range from {typical[least]:.2g} in `{least}` "
            f"to {typical[most]:.2g} in `{most}`."
        )
    return Finding("gradients", False, "Every layer gets a gradient.", detail, least)
