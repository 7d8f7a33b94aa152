-- In a scan, one row per head, class and signal: how well a probe tells the class from `one_frame`, from the `scene`
-- or from the `file_properties`, on other inferred groups than it was fitted on.
--
-- `skill` is twice the area under the ROC curve, less 1. Its 95% interval needs four groups on either side. The signal
-- `gives_away` the class if that interval lies above a half. `file_property` is the one that tells the class best.
select *, coalesce(skill_low > 0.5, false) as gives_away from stored_bias order by head, class_name, signal
