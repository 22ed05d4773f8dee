<?php

// Inserts one row and a batch in each way, and prints each item with the key that it was given.
// The arguments are the server's port and the call of the table's generator.

declare(strict_types=1);

[, $port, $call] = $argv;
$pdo = new PDO("mysql:host=127.0.0.1;port=$port;dbname=test;charset=utf8mb4", 'app');

/** @param list<string> $items */
function insertWithKeys(PDO $pdo, string $call, array $items): void
{
    $draw = $pdo->prepare("SELECT $call FROM JSON_TABLE(?, '$[*]' COLUMNS (n FOR ORDINALITY)) AS t");
    $draw->execute([json_encode($items)]);
    $rows = array_map(null, $items, $draw->fetchAll(PDO::FETCH_COLUMN));
    $values = implode(', ', array_fill(0, count($rows), '(?, ?)'));
    $pdo->prepare("INSERT INTO orders (item, id) VALUES $values")->execute(array_merge(...$rows));
    foreach ($rows as [$item, $key]) {
        echo "$item $key\n";
    }
}

insertWithKeys($pdo, $call, ['one0']);
insertWithKeys($pdo, $call, ['batch0', 'batch1', 'batch2']);

// After a single row, the same connection can also ask for the key.
$pdo->exec("INSERT INTO orders (item) VALUES ('asked0')");
$last = str_starts_with($call, 'idgen_segment') ? "idgen_currval('order')" : 'idgen_last_snowflake()';
echo 'asked0 ', $pdo->query("SELECT $last")->fetchColumn(), "\n";

foreach ([['unchanged_one0'], ['unchanged_batch0', 'unchanged_batch1']] as $items) {
    $pdo->exec("INSERT INTO orders (item) VALUES ('" . implode("'), ('", $items) . "')");
    foreach ($items as $item) {
        echo $item, ' ', $pdo->lastInsertId() ?: 'none', "\n";
    }
}
