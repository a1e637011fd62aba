// Runs the manual's example, saved beside this file as example.ts, and prints what the model was sent.
import { MockLanguageModelV4 } from 'ai/test';
import { answer } from './example.js';

const model = new MockLanguageModelV4({
  doGenerate: async () => ({
    content: [{ type: 'text', text: 'Noted.' }],
    finishReason: { unified: 'stop', raw: undefined },
    usage: {
      inputTokens: { total: 1, noCache: 1, cacheRead: 0, cacheWrite: 0 },
      outputTokens: { total: 1, text: 1, reasoning: 0 },
    },
    warnings: [],
  }),
});

const answers = [];
for (const input of process.argv.slice(2)) answers.push(await answer(model, 'ilse', input));
console.log(JSON.stringify({ answers, instructions: model.doGenerateCalls.map((call) => call.prompt[0].content) }));
