plugins: [./poll-v2.js]
