-- Disable a named slot, or with no `record` enable it. Its holder finishes.
-- Inputs: lock, host, slot, record (JSON with the reason).
-- Replies: whether there is more to hand over.
--@include locks
set_disabled({name = A.lock}, A.host or '', A.slot, A.record)
return hand_over()
