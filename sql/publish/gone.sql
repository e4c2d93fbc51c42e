-- The versions that the target holds as current, and that a batch which it lacks has ended.
SELECT _sp_id, {% for name in key %}{{ name | name }}, {% endfor %}ends._sp_at AS _sp_ended_at
FROM versions
JOIN ends USING (_sp_id)
WHERE _sp_id < (getvariable('first_unsent')::BIGINT << 40) AND ends._sp_batch >= getvariable('first_unsent')
