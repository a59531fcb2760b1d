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
from veridic.rules.ledger.state import RIVALS, RULED_OUT_AT, TEAM, Setup, entry_at, rule_out, seen
from veridic.rules.logs import fill, keep_highest

# Log-ratios are cut to this, so that a product of terms never overflows. Less evidence is always safe.
MOST_RATIO = 300.0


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
def _log_mean_product(ratios: Floats, missing: int, stakes: Floats) -> float:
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
def _statistic(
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
    return log_weight + _log_mean_product(ratios[:kept], sources - setup.faults - kept, setup.stakes[sources])


@kernel
def team_test(setup: Setup, me: Me, checkpoint: int) -> None:
    """Rule out what the values that the agent keeps for this checkpoint can."""
    members, options = len(setup.members), len(setup.prior)
    entries, rivals = me.scratch[:members], me.scratch[members : members + RIVALS]
    standings, work = me.scratch[members + RIVALS :][:options], me.scratch[members + RIVALS + options :]
    stories = seen(setup, me, checkpoint)
    for member in range(members):
        entries[member] = entry_at(setup, checkpoint, stories[member] - 1, member) if stories[member] else -1
    count = _choose_rivals(me, entries, standings, work[: setup.faults], rivals)
    peak = me.values[TEAM]
    for hypothesis in range(options):
        for index in range(count):
            rival = int(rivals[index])
            if rival != hypothesis and not me.values[RULED_OUT_AT, hypothesis]:
                floor = peak[hypothesis] if setup.traced else setup.levels.team
                if setup.calibrated.active:
                    value = pair_statistic(setup, me, entries, hypothesis, rival, work)
                else:
                    value = _statistic(setup, me, entries, hypothesis, rival, floor, work)
                peak[hypothesis] = max(peak[hypothesis], value)
                if value >= setup.levels.team:
                    rule_out(me, hypothesis)
