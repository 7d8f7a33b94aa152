-- In a scan, one row per class and overlay or colour cast that its pixels suggest, with the shares of a sample of clips
-- that show it. Only an audit can prove that a model uses one.
select head, class_name, suspect.kind, suspect.description, suspect.share_of_class, suspect.share_of_others
from (select head, class_name, unnest(suspects) as suspect from latest_suspects)
order by suspect.share_of_class - suspect.share_of_others desc, head, class_name, suspect.kind
