-- Have the sweep look at an object.
-- Inputs: object.
-- Replies: null.
--@include artifact_versions
doubt_object(A.object)
