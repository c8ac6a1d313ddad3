import { Controller, Get, Injectable, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import makeReport from '../lib/report';

@Injectable()
class ReportService {
  async summarize(count: number) {
    let { total } = await makeReport(count);
    for (let day = 0; day < 1e5; day++) total = (total * 1.0001) % 1e9;
    return total;
  }
}

@Controller('api')
class ReportController {
  constructor(private readonly reports: ReportService) {}

  @Get('report')
  async findAll() {
    let total = await this.reports.summarize(4000);
    for (let day = 0; day < 1e5; day++) total = (total * 1.0001) % 1e9;
    return { total };
  }
}

@Module({ controllers: [ReportController], providers: [ReportService] })
class ShopModule {}

NestFactory.create(ShopModule, { logger: false }).then((app) => app.listen(Number(process.env.PORT), '127.0.0.1'));
