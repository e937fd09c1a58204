-- The airports that can be reached from Oslo, with any number of changes.
-- Run it with: volley sql -f examples/reachability.sql
CREATE VIEW flights(origin, destination) AS
VALUES ('OSL', 'CPH'), ('CPH', 'OSL'), ('CPH', 'AMS'), ('AMS', 'LIS'), ('LIS', 'CPH'),
       ('LIS', 'GRU'), ('AKL', 'SYD'), ('SYD', 'AMS');

-- UNION drops an airport that was reached before, so the round trips end.
WITH RECURSIVE reachable(airport) AS (
    SELECT 'OSL'
    UNION
    SELECT destination FROM reachable JOIN flights ON origin = airport
)
FROM reachable ORDER BY airport;
