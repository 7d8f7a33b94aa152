-- One row per head: the paired change in top-1 accuracy over the rows of `answers`, with its error by source group.
with per_group as (
    select head, count(*) as answers, count_if(is_right_a) as right_a, count_if(is_right_b) as right_b
    from {answers} group by head, source_group
),
residuals as (
    select *, right_b - right_a - answers * sum(right_b - right_a) over own / sum(answers) over own as residual
    from per_group window own as (partition by head)
),
totals as (
    select head, sum(answers)::integer as clips, sum(right_a) / clips as a, sum(right_b) / clips as b, b - a as change,
        t_95(count(*) - 1)
            * floored_error(sqrt(sum(residual ** 2) * count(*) / nullif(count(*) - 1, 0)) / clips, count(*)) as reach
    from residuals group by head
)
select * exclude (reach), clamp(change - reach, -1, 1) as change_low, clamp(change + reach, -1, 1) as change_high
from totals order by head = 'noun', head
