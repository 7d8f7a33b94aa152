-- In a scan, one row per class and cue that goes with it: an `overlay`, a `colour`, a `border` or a `card`. Only an
-- audit can prove that a model uses one.
--
-- The shares of an overlay or a colour are of a sample of clips.
select head, class_name, kind, description, share_of_class, share_of_others from pictured_suspects
order by share_of_class - share_of_others desc, head, class_name, kind
