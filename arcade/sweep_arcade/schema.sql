CREATE TABLE players (
    id   INTEGER PRIMARY KEY,
    name TEXT NOT NULL
);

-- One for each of a player's devices.
CREATE TABLE tokens (
    sha256 BLOB PRIMARY KEY,
    player INTEGER NOT NULL REFERENCES players
) WITHOUT ROWID;

-- `terms`, `seeds`, `plan` and `snapshot` are MessagePack. Times are Unix seconds.
CREATE TABLE games (
    number     INTEGER PRIMARY KEY,
    id         TEXT NOT NULL UNIQUE,
    player     INTEGER NOT NULL REFERENCES players,
    is_race    INTEGER NOT NULL,
    terms      BLOB NOT NULL,
    seeds      BLOB NOT NULL,
    plan       BLOB,
    started_at REAL,
    seal       TEXT,
    disclosed  INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX open_games ON games (player, number) WHERE seal IS NULL;
CREATE INDEX open_races ON games (number) WHERE seal IS NULL AND is_race;

CREATE TABLE snapshots (
    game     INTEGER PRIMARY KEY REFERENCES games,
    snapshot BLOB NOT NULL
);

CREATE TABLE events (
    game   INTEGER NOT NULL REFERENCES games,
    number INTEGER NOT NULL,
    at_ms  INTEGER NOT NULL,
    side   TEXT NOT NULL,
    action TEXT NOT NULL,
    cell   INTEGER,
    PRIMARY KEY (game, number)
) WITHOUT ROWID;

-- Apart from the events, since a move that did nothing must do nothing when it is repeated.
CREATE TABLE requests (
    game INTEGER NOT NULL REFERENCES games,
    id   TEXT NOT NULL,
    move TEXT NOT NULL,
    PRIMARY KEY (game, id)
) WITHOUT ROWID;

-- How each game first ended. In this table and the next, `opponent` is '' for a classic game.
CREATE TABLE results (
    number      INTEGER PRIMARY KEY,
    game        TEXT NOT NULL UNIQUE,
    player      INTEGER NOT NULL REFERENCES players,
    finished_at REAL NOT NULL,
    board       TEXT NOT NULL,
    opponent    TEXT NOT NULL,
    outcome     TEXT NOT NULL,
    reason      TEXT NOT NULL,
    duration_ms INTEGER NOT NULL,
    unranked    TEXT
);
CREATE INDEX history ON results (player, number);

-- Running totals of ranked results, so that a leaderboard is one page of an index.
-- `period` is 'all', or the date of a week's Monday.
CREATE TABLE standings (
    period    TEXT NOT NULL,
    board     TEXT NOT NULL,
    opponent  TEXT NOT NULL,
    player    INTEGER NOT NULL REFERENCES players,
    wins      INTEGER NOT NULL,
    losses    INTEGER NOT NULL,
    draws     INTEGER NOT NULL,
    best_ms   INTEGER,
    best_at   REAL,
    best_seal TEXT,
    -- Not generated columns: SQLite will not read those from an index alone.
    games     INTEGER NOT NULL,
    win_rate  REAL NOT NULL,
    qualified INTEGER NOT NULL,
    PRIMARY KEY (period, board, opponent, player)
) WITHOUT ROWID;
CREATE INDEX by_time ON standings (period, board, best_ms, best_at)
    WHERE opponent = '' AND best_ms IS NOT NULL;
CREATE INDEX by_win_rate
    ON standings (period, board, opponent, qualified DESC, win_rate DESC, games DESC, best_ms, player)
    WHERE opponent != '';
