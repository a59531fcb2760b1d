"""The team test of θ against a rival θ', at one checkpoint.

Each source j of the pair has the term log(λ + (1-λ) · exp(ℓ_j(θ') - ℓ_j(θ))), or log λ if its value is not at
hand. Drop the f largest and sum the rest. The statistic is w(θ') times the mean of exp(sum) over three λ.
"""

import math

from veridic.arrays import Floats
from veridic.compiled import inlined, kernel
from veridic.rules.base import Me
from veridic.rules.ledger.calibrated import pair_statistic
from veridic.rules.ledger.levels import MIXTURE_WEIGHTS
from veridic.rules.ledger.state import (
    MOST_COUNTED,
    RIVALS,
    RULED_OUT_AT,
    TEAM,
    Setup,
    ceiling,
    entry_at,
    rule_out,
    seen,
)
from veridic.rules.logs import fill, keep_highest

# Log-ratios are cut to this, so that a product of terms never overflows. Less evidence is always safe.
MOST_RATIO = 300.0
ROUNDING = 1e-9


@inlined
def standing(board: Floats, entries: Floats, hypothesis: int, highest: Floats) -> float:
    """The sum of -ℓ_j(θ) over the board's `entries` (-1 for none), less the f largest. Lower is likelier."""
    fill(highest, 0.0)
    total = 0.0
    for entry in entries:
        if entry >= 0:
            total += keep_highest(highest, -board[int(entry) + hypothesis])
    return total


@inlined
def _was_open(me: Me, hypothesis: int) -> bool:
    """Whether it remained when this step began, so that the order of a step's tests does not matter."""
    ruled_out_at = me.values[RULED_OUT_AT, hypothesis]
    return ruled_out_at == 0 or ruled_out_at == me.step


@inlined
def _choose_rivals(me: Me, entries: Floats, standings: Floats, highest: Floats, rivals: Floats) -> int:
    """List the open hypotheses, or the RIVALS of them with the best standing. Returns how many."""
    count = 0
    for hypothesis in range(len(standings)):
        if _was_open(me, hypothesis):
            rivals[min(count, RIVALS - 1)] = hypothesis
            count += 1
    if count <= RIVALS:
        return count
    count = 0
    for hypothesis in range(len(standings)):
        if _was_open(me, hypothesis):
            value = standings[hypothesis] = standing(me.board, entries, hypothesis, highest)
            place = count
            while place and value < standings[int(rivals[place - 1])]:
                if place < RIVALS:
                    rivals[place] = rivals[place - 1]
                place -= 1
            if place < RIVALS:
                rivals[place] = hypothesis
            count = min(count + 1, RIVALS)
    return count


@inlined
def log_mean_product(ratios: Floats, missing: int, stakes: Floats) -> float:
    """log Σ_λ weight · λ^missing · Π (λ + (1-λ) · ratio)."""
    top, total = -math.inf, 0.0
    for index in range(len(MIXTURE_WEIGHTS)):
        stake = stakes[index]
        log_product = missing * math.log(1 - stake) if missing else 0.0
        product = MIXTURE_WEIGHTS[index]
        for ratio in ratios:
            product *= 1 - stake + stake * ratio
            if not 1e-100 < product < 1e100:
                log_product, product = log_product + math.log(product), 1.0
        log_product += math.log(product)
        if log_product > top:
            top, total = log_product, 1 + total * math.exp(top - log_product)
        elif log_product > -math.inf:
            total += math.exp(log_product - top)
    return top + math.log(total)


@inlined
def _proven_statistic(
    setup: Setup, me: Me, entries: Floats, hypothesis: int, rival: int, floor: float, work: Floats
) -> float:
    """The log statistic, or -inf where a bound shows it to be below `floor`."""
    ours, theirs = setup.member_classes[hypothesis], setup.member_classes[rival]
    highest, ratios = work[: setup.faults], work[setup.faults :]
    fill(highest, -math.inf)
    sources = kept = 0
    bound = log_weight = setup.log_prior[rival] - setup.log_others[hypothesis]
    for member in range(len(entries)):
        if ours[member] != theirs[member]:
            sources += 1
            at = int(entries[member])
            if at >= 0:
                own = me.board[at + hypothesis]
                ratio = min(me.board[at + rival] - own, MOST_RATIO) if own > -math.inf else MOST_RATIO
                ratios[kept] = ratio = keep_highest(highest, ratio)
                kept += ratio > -math.inf
                bound += max(ratio, 0.0)
    if bound < floor or sources <= setup.faults:
        return -math.inf
    for index in range(kept):
        ratios[index] = math.exp(ratios[index])
    return log_weight + log_mean_product(ratios[:kept], sources - setup.faults - kept, setup.stakes[sources])


@kernel
def _statistic(
    setup: Setup, me: Me, entries: Floats, hypothesis: int, rival: int, floor: float, work: Floats
) -> float:
    if setup.calibrated.active:
        return pair_statistic(setup, me, entries, hypothesis, rival, work)
    return _proven_statistic(setup, me, entries, hypothesis, rival, floor, work)


@inlined
def _update_ceiling(setup: Setup, me: Me, checkpoint: int, entries: Floats, work: Floats) -> None:
    """Make the checkpoint's ceiling cover `entries`, and whatever else is on the board for other members.

    More values never lower a statistic, so a pair that does not fire on those fires for no agent that has
    a part of them. Simulated agents share the ceiling, which spares most of their tests.
    """
    members, options = len(entries), len(setup.prior)
    covered = ceiling(setup, me, checkpoint)
    stale = False
    for member in range(members):
        stale |= (entries[member] >= 0) & (entries[member] != covered[member])
    if not stale:
        return
    for member in range(members):
        covered[member] = entries[member]
        for story in range(setup.stories if entries[member] < 0 else 0):
            at = entry_at(setup, checkpoint, story, member)
            covered[member] = at if me.board[at + 2 * options] else covered[member]
    level = setup.levels.team - ROUNDING
    for hypothesis in range(options):
        firing = 0
        for rival in range(options):
            if (
                rival != hypothesis
                and _statistic(setup, me, covered[:members], hypothesis, rival, level, work) >= level
            ):
                firing |= 1 << rival
        covered[members + hypothesis] = firing


@kernel
def team_test(setup: Setup, me: Me, checkpoint: int) -> None:
    """Rule out what the values that the agent keeps for this checkpoint can."""
    members, options = len(setup.members), len(setup.prior)
    entries, rivals = me.scratch[:members], me.scratch[members : members + RIVALS]
    standings, work = me.scratch[members + RIVALS :][:options], me.scratch[members + RIVALS + options :]
    stories = seen(setup, me, checkpoint)
    # Unless f+1 values take sides, no term above 0 survives the trimming.
    if stories[-1] < min(setup.faults + 1, MOST_COUNTED) and not setup.traced and not setup.calibrated.active:
        return
    for member in range(members):
        entries[member] = entry_at(setup, checkpoint, stories[member] - 1, member) if stories[member] else -1
    capped = options <= RIVALS and not setup.traced and not setup.calibrated.active
    if capped:
        _update_ceiling(setup, me, checkpoint, entries, work)
    count, peak, firing = -1, me.values[TEAM], ceiling(setup, me, checkpoint)[members:]
    for hypothesis in range(options):
        if me.values[RULED_OUT_AT, hypothesis] or (capped and not firing[hypothesis]):
            continue
        if count < 0:
            count = _choose_rivals(me, entries, standings, work[: setup.faults], rivals)
        for index in range(count):
            rival = int(rivals[index])
            if rival != hypothesis and (not capped or int(firing[hypothesis]) >> rival & 1):
                floor = peak[hypothesis] if setup.traced else setup.levels.team
                value = _statistic(setup, me, entries, hypothesis, rival, floor, work)
                peak[hypothesis] = max(peak[hypothesis], value)
                if value >= setup.levels.team:
                    rule_out(me, hypothesis)
                    break
