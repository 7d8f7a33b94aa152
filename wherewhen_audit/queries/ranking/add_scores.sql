-- A class's score is its log-odds against all the others, from logits at the standard scale, averaged over the probe's
-- variants. Unlike a probability, that does not saturate into ties. In a multi-label head, the logit is that already.
insert into clip_log_odds
with entries as (
    select clip_id, settings_hash, attempt, unnest(scores, recursive := true) from score_batch
),
gathered as (
    select clip_number, head, multi_label, label_index, probe, list(logits::double[]) as variants, count(*) as variant_count
    from entries join ranked_clips using (clip_id, settings_hash, attempt, head)
    group by all
),
averaged as (
    select clip_number, head, multi_label, label_index, probe, list_transform(
        list_reduce(variants, lambda a, b: list_transform(list_zip(a, b), lambda pair: pair[1] + pair[2])),
        lambda total: total / variant_count
    ) as own_logits
    from gathered
),
scaled as (
    select *, list_transform(own_logits, lambda z: z * scale) as logits, list_max(own_logits) as own_top
    from averaged join head_scales using (head)
),
winners as (
    select *, list_max(logits) as top, list_position(logits, top) as winner from scaled
),
rivals as (
    select *, list_concat(logits[:winner - 1], logits[winner + 1:]) as others, list_max(others) as runner_up
    from winners
),
totals as (
    -- The winner's log-odds is taken apart from the rest: 1 - p would round to zero.
    select *, top - runner_up - ln(list_sum(list_transform(others, lambda z: exp(z - runner_up)))) as top_log_odds
    from rivals
),
shares as (
    select *, 1 + exp(-top_log_odds) as total from totals
)
select clip_number, head, probe,
    case
        when not multi_label then winner - 1
        when label_index >= 0 and logits[label_index + 1] > 0 then label_index
        when top > 0 then winner - 1
        else -1
    end,
    if(multi_label, 1 / (1 + exp(least(-own_logits[label_index + 1], 700))),
        exp(own_logits[label_index + 1] - own_top) / list_sum(list_transform(own_logits, lambda z: exp(z - own_top)))),
    list_transform(logits, lambda z, position: case
        when multi_label then z when position = winner then top_log_odds else z - top - ln(total - exp(z - top))
    end::float)
from shares;
