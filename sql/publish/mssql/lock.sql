-- Holds off any other writer of a table and its side tables, until the lock is released or the session ends.
-- The procedure raises no error: it reports a failure by a negative result.
DECLARE @result int;
EXEC @result = sp_getapplock
    @Resource = {{ resource }}, @LockMode = 'Exclusive', @LockOwner = 'Session', @LockTimeout = {{ milliseconds }};
SELECT @result;
