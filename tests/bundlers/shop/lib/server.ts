import { createServer } from 'node:http';
import makeReport from './report';

createServer(async (_, response) => response.end(JSON.stringify(await makeReport(4000)))).listen(Number(process.env.PORT), '127.0.0.1');
