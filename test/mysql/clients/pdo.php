<?php

// Inserts one row and a batch, and prints each item with the key that PDO gives for it.
// The argument is the server's port.

declare(strict_types=1);

$pdo = new PDO("mysql:host=127.0.0.1;port=$argv[1];dbname=test;charset=utf8mb4", 'app');

foreach ([['one0'], ['batch0', 'batch1', 'batch2']] as $items) {
    $values = implode(', ', array_fill(0, count($items), '(?)'));
    $pdo->prepare("INSERT INTO orders (item) VALUES $values")->execute($items);
    foreach ($items as $i => $item) {
        echo $item, ' ', (int) $pdo->lastInsertId() + $i, "\n";
    }
}
