"""How fits are run: their padding, their batches on the devices, and the compiler's effort.

All of it exists to compile less and to keep the devices busy. Under one `Method.choose_plan`, none
of it changes a result by more than rounding.
"""

import collections
import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import jax

from mlgcn.engine.memory import check_memory
from mlgcn.engine.prepare import Prepared, Shapes, stays_sparse
from mlgcn.errors import InputError
from mlgcn.graph.search import Search
from mlgcn.methods.contract import Method, Traits, with_traced_counts
from mlgcn.model.grids import TuningResult
from mlgcn.numerics.sparse_rows import Capacity
from mlgcn.runtime.compilation import Effort
from mlgcn.runtime.padding import padded_rows, worth_padding
from mlgcn.runtime.resources import Resources
from mlgcn.runtime.sharding import Layout

# A sparse row costs about as much as a dense one of this many columns, however wide it is.
_COLUMNS_PER_SPARSE_ROW = 1000
# Padding the folds of tuning saves about two compilations: the final fit's and its prediction's.
_PROGRAMS_REUSED_AFTER_TUNING = 2
# Up to this many cells, rows x (features + labels), a fit is compiled without optimisation.
_MOST_TINY_CELLS = 8192


class ExecutionPlan(NamedTuple):
    """How a fit is run. Fits with one plan, whose methods differ only in real values, form batches.

    Attributes:
        shapes: What its training set is padded to.
        method_plan: What `Method.choose_plan` decided.
        layout: How a batch lies on the devices.
        effort: How hard the compiler tries.
        search: The neighbour search, if that runs before the compiled fit and not inside it.
        shares_work: Whether `Method.precompute` also runs before, once for all fits to its rows.
    """

    shapes: Shapes
    method_plan: Any
    layout: Layout
    effort: Effort
    search: Search | None
    shares_work: bool


@dataclasses.dataclass(frozen=True, eq=False)
class Fit:
    """A `method`, its `prepared` rows, its `plan`, and the `tuning` that chose its settings."""

    method: Method
    prepared: Prepared
    plan: ExecutionPlan
    tuning: TuningResult | None = None


def usual_shapes(prepared: Prepared) -> Shapes:
    """Returns the shapes of a single fit, which other data sets of similar size share."""
    return prepared.shapes._replace(rows=padded_rows(*prepared.size[:2]))


def shapes_for_tuning(
    methods: Sequence[Method], folds: Sequence[Prepared], wholes: Sequence[Prepared], least: Shapes
) -> Shapes:
    """Returns the folds' shapes: those of the final fits, if the padding costs less than compiling.

    Args:
        methods: The points of the grid.
        folds: The training rows of every fold.
        wholes: The rows of the final fits.
        least: What those are padded to.
    """
    n, d, _ = max(fold.size for fold in folds)
    fits = len(methods) * len(folds) * methods[0].traits.row_cost
    rows = (
        least.rows if worth_padding(n, least.rows, d, fits / _PROGRAMS_REUSED_AFTER_TUNING) else n
    )
    shapes = [least, *(whole.shapes for whole in wholes)]
    columns = max(each.columns for each in shapes)
    return Shapes(rows, columns, _largest(each.capacity for each in shapes))


def plan_fits(
    pairs: Sequence[tuple[Method, Prepared]], least: Shapes, resources: Resources
) -> list[Fit]:
    """Plans these fits so that they compile few programs. Raises `InputError` if memory is short.

    Args:
        pairs: Each fit's method and rows. Fits to the same rows share their search and precompute.
        least: What they are padded to, where that costs less than compiling again.
        resources: How to use the devices.
    """
    shares_work = len({prepared for _, prepared in pairs}) < len(pairs)
    # Methods that differ only in real values, or in a count of neighbours, compile one fit.
    families = collections.defaultdict(list)
    for number, (method, _) in enumerate(pairs):
        families[jax.tree.structure(with_traced_counts(method))].append(number)
    plans: dict[int, ExecutionPlan] = {}
    for numbers in families.values():
        family = _plan_family([pairs[number] for number in numbers], least, shares_work, resources)
        plans.update(zip(numbers, family, strict=True))
    return [Fit(*pair, plans[number]) for number, pair in enumerate(pairs)]


def reusing(fit: Fit, earlier: ExecutionPlan) -> Fit:
    """Returns the fit under an `earlier` plan, whose program is compiled, if that can hold it."""
    shapes = fit.plan.shapes
    if shapes.sizes is not None:
        shapes = shapes._replace(sizes=_largest([shapes.sizes, earlier.shapes.sizes]))
    holds = (shapes, fit.plan.method_plan) == (earlier.shapes, earlier.method_plan)
    # A wide batch on an accelerator would be filled up with copies of the one fit.
    is_narrow = earlier.layout.per_device == 1
    return dataclasses.replace(fit, plan=earlier) if holds and is_narrow else fit


def find_sizes(pairs: Iterable[tuple[Method, Prepared]], least: Shapes) -> Any:
    """Returns the array sizes that hold all these fits of one kind of method, or None."""
    largest = least.sizes
    for method, prepared in pairs:
        if not _defines(method, "find_sizes"):
            return None
        shapes = _padded(method.traits, prepared, least)
        if (sizes := method.find_sizes(prepared.training_set(method.traits, shapes))) is None:
            return None
        if not hasattr(sizes, "_fields"):
            raise InputError("find_sizes must return a NamedTuple of whole numbers, or None")
        largest = _largest([sizes, largest or sizes])
    return largest


def effort_for(traits: Traits, cells: int | None = None) -> Effort:
    """Returns the effort for a method's programs. A fit has rows x (features + labels) `cells`."""
    if not traits.quick_compile:
        return Effort.FULL
    return Effort.LEAST if cells is not None and cells <= _MOST_TINY_CELLS else Effort.QUICK


def _plan_family(
    pairs: Sequence[tuple[Method, Prepared]], least: Shapes, shares_work: bool, resources: Resources
) -> list[ExecutionPlan]:
    sizes = find_sizes(pairs, least)
    widest = max(
        (method for method, _ in pairs), key=lambda m: search_width(m.neighbour_search(sizes))
    )
    batches: dict[tuple[Shapes, Any, Any], list[int]] = collections.defaultdict(list)
    for number, (method, prepared) in enumerate(pairs):
        shapes = _padded(method.traits, prepared, least)._replace(sizes=sizes)
        key = shapes, _method_plan(method, prepared, shapes.columns), jax.tree.structure(method)
        batches[key].append(number)

    plans: dict[int, ExecutionPlan] = {}
    for (shapes, method_plan, _), numbers in batches.items():
        prepared = pairs[numbers[0]][1]
        size = shapes.rows, shapes.columns, prepared.size[2]
        check_memory(widest, *size, sizes, prepared.sparse_values, prepared.problem.edges)
        search, layout = widest.neighbour_search(sizes), Layout()
        is_large = shapes.rows >= resources.least_rows_to_shard
        if is_batched := _can_batch(widest.traits, prepared, search, is_large, resources):
            layout = resources.layout(len(numbers), widest.working_bytes(*size, sizes))
        # A large search is sharded by rows, which cannot be done inside a fit.
        searches_first = shares_work or not is_batched or (is_large and layout.size == 1)
        searches_first |= not widest.traits.traced_precompute
        effort = effort_for(widest.traits, shapes.rows * sum(size[1:]))
        plan = ExecutionPlan(
            shapes, method_plan, layout, effort, search if searches_first else None, shares_work
        )
        plans.update(dict.fromkeys(numbers, plan))
    return [plans[number] for number in range(len(pairs))]


def search_width(search: Search | None) -> int:
    """Returns how many neighbours a search finds, or 0 for none."""
    return search.count if search else 0


def _can_batch(
    traits: Traits, prepared: Prepared, search: Search | None, is_large: bool, resources: Resources
) -> bool:
    is_traced = traits.traced_fit and (search is None or search.kind == "exact")
    # On a CPU such a fit keeps all cores busy, so several at once would only multiply the memory.
    fills_the_cpu = (
        is_large
        and (traits.searches or search is not None)
        and resources.fits_per_device is None
        and jax.default_backend() == "cpu"
    )
    return is_traced and not fills_the_cpu and not stays_sparse(traits, prepared.x)


def _padded(traits: Traits, prepared: Prepared, least: Shapes) -> Shapes:
    """Returns the shapes of these rows, padded to the `least` where the method allows that."""
    own, is_sparse = prepared.shapes, stays_sparse(traits, prepared.x)
    if not traits.padding:
        return own if is_sparse else own._replace(capacity=Capacity())
    cost = _COLUMNS_PER_SPARSE_ROW if is_sparse else own.columns
    rows = least.rows if worth_padding(own.rows, least.rows, cost) else own.rows
    if not is_sparse:
        return Shapes(rows, own.columns)
    return Shapes(rows, max(own.columns, least.columns), _largest([own.capacity, least.capacity]))


def _method_plan(method: Method, prepared: Prepared, columns: int) -> Any:
    if not _defines(method, "choose_plan"):
        return None
    shapes = prepared.shapes._replace(columns=columns)
    return method.choose_plan(prepared.training_set(method.traits, shapes))


def _defines(method: Method, hook: str) -> bool:
    """Tells whether a hook is worth building a training set for."""
    return getattr(type(method), hook) is not getattr(Method, hook)


def _largest(records: Iterable[Any]) -> Any:
    """Returns the record whose every field is the largest of those of these records."""
    first, *others = records
    return type(first)(*map(max, zip(first, *others, strict=True)))
