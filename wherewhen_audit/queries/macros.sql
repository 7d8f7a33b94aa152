-- P(T > t) for Student's t with whole degrees of freedom (Abramowitz and Stegun, 26.7.3 and 26.7.4).
create macro t_series(angle, degrees) as sin(angle) * coalesce(list_sum(list_transform(
    range(degrees % 2, degrees - 1, 2),
    lambda power: exp(lgamma((power + 1) / 2) - lgamma(power / 2 + 1)) * pow(cos(angle), power)
)), 0) / sqrt(pi());

create macro t_tail(t, degrees) as case when t is not null and degrees >= 1 then least(1, greatest(0,
    0.5 - t_series(atan(t / sqrt(degrees)), degrees::integer) / 2 - (degrees % 2) * atan(t / sqrt(degrees)) / pi()
)) end;

-- The multiplier of a 95% t interval. Past the table, the Cornish-Fisher expansion is right to five decimals.
create macro t_95(degrees) as case
    when degrees between 1 and 9 then
        [12.706205, 4.302653, 3.182446, 2.776445, 2.570582, 2.446912, 2.364624, 2.306004, 2.262157][degrees::integer]
    when degrees > 9 then 1.959964
        + 2.372271 / degrees + 2.822499 / pow(degrees, 2) + 2.555850 / pow(degrees, 3) + 1.589534 / pow(degrees, 4)
end::double;

-- Benjamini and Hochberg's adjusted p-value, among `p_values`. A NULL is a test that was not made.
-- DuckDB 2.0.0 needs the cast.
create macro adjusted_p(p_value, p_values) as list_min(list_transform(
    list_sort(p_values::double[]), lambda other, rank: if(other >= p_value, other / rank, null)
)) * list_count(p_values);

-- Unlike `least` and `greatest`, it leaves NULL as NULL.
create macro clamp(value, low, high) as case when value < low then low when value > high then high else value end;

-- The standard error from the sample variance of delete-a-block replicates.
create macro jackknife_error(variance, blocks) as sqrt(variance / blocks) * (blocks - 1);

-- Groups that happen to agree do not make a share exact: the next one could move it by 1 / groups.
create macro floored_error(error, groups) as case when error is not null then greatest(error, 0.5 / groups) end;

-- The expected average precision of a random ranking. On few clips it is well above their share.
create macro chance_precision(positives, total) as (
    positives - 1 + (total - positives) / total * (ln(total) + 0.5772156649 + 1 / (2 * total))
) / nullif(total - 1, 0);

-- 0 at chance, 1 at perfection.
create macro above_chance(value, chance) as case when chance < 1 then (value - chance) / (1 - chance) end;

create macro counted(number, thing) as number || ' ' || thing || if(number = 1, '', 's');

-- A share in a sentence, with the counts that it comes from.
create macro observed(called, clips) as format('{:.0f}% ({} of {})', 100 * called / clips, called, clips);

-- Half of the 95% interval of a mean over clips, by leaving out each source group in turn. The lists have each group's
-- sum, and its number of clips.
create macro margin_95(sums, counts) as t_95(len(counts) - 1) * jackknife_error(
    list_var_samp(list_transform(
        list_zip(sums, counts), lambda own: (list_sum(sums) - own[1]) / nullif(list_sum(counts) - own[2], 0)
    )),
    len(counts)
);
