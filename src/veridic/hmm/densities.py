"""Log-densities of N readings under L laws. NaN is a missing reading, and gives 0.

A reading's result does not depend on which other readings come with it, to the last bit.
"""

import math

import numpy as np

from veridic.arrays import Floats, Ints
from veridic.compiled import inlined, kernel
from veridic.errors import InputError

# Squared distances and counts stop here, so that an outlier is unlikely but never impossible.
_FARTHEST = 1e290
LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
_LOG_FACTORIALS = np.array([math.lgamma(count + 1) for count in range(256)])
# Readings whitened together: the inner loops run along them, in vector registers.
_BLOCK = 128


def gaussian(readings: Floats, means: Floats, covariances: Floats) -> Floats:
    """log N(reading; mean, covariance) as [N, L], with missing columns marginalised out.

    readings: [N, d]. means: [L, d]. covariances: [L, d, d], or [d, d] if all laws share it.
    """
    readings, means, covariances = (
        np.ascontiguousarray(part, dtype=np.float64) for part in (readings, means, covariances)
    )
    laws, columns = means.shape
    if readings.shape[1:] != (columns,) or covariances.shape not in (
        (columns,) * 2,
        (laws, columns, columns),
    ):
        raise InputError(
            f"readings {readings.shape}, means {means.shape} and covariances {covariances.shape} "
            "must have the shapes [N, d], [L, d] and [L, d, d] or [d, d]"
        )
    out = np.empty((len(readings), laws))
    covariances = covariances.reshape(-1, columns, columns)
    if columns == 1:
        definite = bool((covariances > 0).all())
        if definite:
            deviations = np.sqrt(np.broadcast_to(covariances.ravel(), laws))
            peaks = -np.log(deviations) - LOG_ROOT_TWO_PI
            _one_column(readings.ravel(), means.ravel(), 1 / deviations, peaks, out)
    else:
        missing = np.isnan(readings)
        order = np.lexsort(np.packbits(missing, axis=1).T) if missing.any() else np.arange(len(readings))
        factors, work = np.empty_like(covariances), np.empty((columns + 1, _BLOCK))
        present, offsets = np.empty(columns, dtype=np.int64), np.empty_like(means)
        definite = _several_columns(readings, order, means, covariances, present, factors, offsets, work, out)
    if not definite:
        raise InputError("a covariance is not positive definite")
    return out


@inlined
def log_normal(reading: float, mean: float, scale: float, peak: float) -> float:
    distance = ((reading - mean) * scale) ** 2
    return 0.0 if math.isnan(reading) else peak - 0.5 * (distance if distance < _FARTHEST else _FARTHEST)


@kernel
def _one_column(readings: Floats, means: Floats, scales: Floats, peaks: Floats, out: Floats) -> None:
    if len(means) >= 16:
        for row in range(len(readings)):
            for law in range(len(means)):
                out[row, law] = log_normal(readings[row], means[law], scales[law], peaks[law])
        return
    # A loop over a few laws costs more than its arithmetic, so the readings go inside.
    for first in range(0, len(readings), _BLOCK):
        block, target = readings[first : first + _BLOCK], out[first:]
        for law in range(len(means)):
            mean, scale, peak = means[law], scales[law], peaks[law]
            for row in range(len(block)):
                target[row, law] = log_normal(block[row], mean, scale, peak)


@kernel
def _factorise(covariance: Floats, present: Ints, factor: Floats) -> bool:
    """Cholesky's factor of the rows and columns that are `present`; False if there is none."""
    for i in range(len(present)):
        for j in range(i + 1):
            rest = covariance[present[i], present[j]]
            for k in range(j):
                rest -= factor[i, k] * factor[j, k]
            if i == j and not rest > 0:
                return False
            factor[i, j] = math.sqrt(rest) if i == j else rest / factor[j, j]
    return True


@kernel
def _whiten(
    points: Floats,
    rows: Ints,
    centre: Floats,
    present: Ints,
    factor: Floats,
    white: Floats,
) -> float:
    """Put factor⁻¹ (point - centre) in the columns of `white`; return the log-density's peak."""
    peak = 0.0
    for i in range(len(present)):
        column = white[i]
        for n in range(len(rows)):
            column[n] = points[rows[n], present[i]] - centre[present[i]]
        for k in range(i):
            weight, earlier = factor[i, k], white[k]
            if weight != 0:
                for n in range(len(rows)):
                    column[n] -= weight * earlier[n]
        scale = 1 / factor[i, i]
        for n in range(len(rows)):
            column[n] *= scale
        peak += math.log(scale) - LOG_ROOT_TWO_PI
    return peak


@kernel
def _same_gaps(one: Floats, other: Floats) -> bool:
    same = True
    for column in range(len(one)):
        same &= math.isnan(one[column]) == math.isnan(other[column])
    return same


@kernel
def _several_columns(
    readings: Floats,
    order: Ints,
    means: Floats,
    covariances: Floats,
    present: Ints,
    factors: Floats,
    offsets: Floats,
    work: Floats,
    out: Floats,
) -> bool:
    """Work through blocks of readings that, taken in `order`, lack the same columns."""
    shared = len(covariances) == 1
    distances = work[-1]
    first, count, peak = 0, 0, 0.0
    while first < len(order):
        leader = readings[order[first]]
        if first == 0 or not _same_gaps(leader, readings[order[first - 1]]):
            count = 0
            for column in range(len(leader)):
                present[count] = column
                count += not math.isnan(leader[column])
            for law in range(len(covariances)):
                if not _factorise(covariances[law], present[:count], factors[law]):
                    return False
            # With one covariance a reading is whitened once, about the first mean.
            for law in range(len(means)):
                for i in range(count):
                    rest = means[law, present[i]] - means[0, present[i]] if shared else 0.0
                    for k in range(i):
                        rest -= factors[0, i, k] * offsets[law, k]
                    offsets[law, i] = rest / factors[0, i, i]
        last = first + 1
        while last < min(first + _BLOCK, len(order)) and _same_gaps(leader, readings[order[last]]):
            last += 1
        rows = order[first:last]
        for law in range(len(means)):
            if law == 0 or not shared:
                peak = _whiten(readings, rows, means[law], present[:count], factors[law], work)
            distances[: len(rows)] = 0.0
            for i in range(count):
                offset, white = offsets[law, i], work[i]
                for n in range(len(rows)):
                    distances[n] += (white[n] - offset) ** 2
            for n in range(len(rows)):
                # Overflow while whitening can leave NaN, which fails the comparison.
                out[rows[n], law] = peak - 0.5 * (distances[n] if distances[n] < _FARTHEST else _FARTHEST)
        first = last
    return True


def poisson(readings: Floats, rates: Floats) -> Floats:
    """log P(count; rate) as [N, L], from readings [N] and rates [L].

    A reading that is negative or not whole gives -inf, as does a positive one at rate zero.
    """
    readings, rates = (np.ascontiguousarray(part, dtype=np.float64) for part in (readings, rates))
    out = np.empty((len(readings), len(rates)))
    with np.errstate(divide="ignore"):
        _poisson(readings, rates, np.log(rates), out)
    return out


@kernel
def _poisson(readings: Floats, rates: Floats, log_rates: Floats, out: Floats) -> None:
    for row in range(len(readings)):
        count = min(readings[row], _FARTHEST)
        if math.isnan(readings[row]):
            out[row] = 0.0
        elif count < 0 or count != np.floor(count):
            out[row] = -math.inf
        else:
            small = count < len(_LOG_FACTORIALS)
            log_factorial = _LOG_FACTORIALS[int(count)] if small else math.lgamma(count + 1)
            for law in range(len(rates)):
                out[row, law] = (count * log_rates[law] if count else 0.0) - rates[law] - log_factorial
