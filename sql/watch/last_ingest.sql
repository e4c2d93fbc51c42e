-- What stopped the last ingest as a whole, if anything did.
SELECT if(status = 'running', 'The process died.', error)
FROM meta.runs
WHERE command IN ('ingest', 'ingest -t')
ORDER BY rowid DESC
LIMIT 1
