-- The first run's plan, cut down to the clips and heads that both runs screened under the same label.
with shared as (
    from outcomes_a semi join outcomes_b using (clip_id, head, label)
),
labels as (
    select clip_id, map(list(head order by head), list(label order by head)) as shared_labels
    from shared group by clip_id
)
select stored_plan.* replace (shared_labels as labels) from stored_plan join labels using (clip_id)
