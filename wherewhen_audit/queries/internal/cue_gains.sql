-- For each cue and edited clip: `net` is 1 if the answer moved as it would if the class rested on the cue, and -1 if it
-- moved the other way, less the control's move.
with signed as (
    select cue_id, is_added, clip_id, source_group, if(is_added, 1, -1) as way, (intact_lead > 0)::integer as called,
        way * ((edited_lead > 0)::integer - called) as gain,
        way * ((control_lead > 0)::integer - called) as control_gain,
        -- Which way the lead moved, and twice that if the answer changed. A few huge moves cannot sway these.
        way * sign(edited_lead::double - intact_lead) + gain as over_intact,
        way * sign(edited_lead::double - control_lead) + gain - control_gain as over_control
    from cue_trials
)
select *, gain - if(avg(control_gain) over (partition by cue_id, is_added) > 0, control_gain, 0) as net from signed
